// A library that the tests strip and rename the functions of.

#include "tests/record/spin.h"

extern "C" {

[[gnu::noinline, gnu::visibility("hidden")]] void plugin_inner(long milliseconds) {
  spin(milliseconds);
}

void plugin_entry(long milliseconds) {
  plugin_inner(milliseconds);
  asm volatile("");  // No tail call.
}

}  // extern "C"
