// A library that the tests strip and rename the functions of.

#include "tests/record/spin.h"

extern "C" {

[[gnu::noinline, gnu::visibility("hidden")]] void plugin_inner(long milliseconds) {
  spin(milliseconds);
}

// It refers to nothing else, so a copy runs anywhere.
void plugin_count() {
  for (int i = 0; i < 1'000'000; ++i) asm volatile("");
}

void plugin_entry(long milliseconds) {
  plugin_inner(milliseconds);
  asm volatile("");  // No tail call.
}

}  // extern "C"
