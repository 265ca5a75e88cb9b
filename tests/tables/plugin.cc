// A module to load and unload. It is built with frame pointers, and again without.

#include <unistd.h>

#include "tests/support/callback.h"

using sigwalk::test::Callback;
using sigwalk::test::no_tail_call;

extern "C" {

void call_back(Callback body) {
  volatile char frame[200];
  frame[0] = 0;
  body();
  frame[1] = frame[0];
}

// Its CFA is in a register that no walk knows, number 100.
void call_back_oddly(Callback body) {
  asm volatile(".cfi_remember_state; .cfi_escape 0x0d, 100" ::: "memory");
  body();
  asm volatile(".cfi_restore_state" ::: "memory");
}

// The loader asks which function this is when it binds the first call.
[[gnu::ifunc("choose_function")]] void chosen_function();

static const Callback* while_choosing = nullptr;

[[gnu::visibility("hidden")]] decltype(&no_tail_call) choose_function() {
  if (while_choosing != nullptr) (*while_choosing)();
  return no_tail_call;
}

void call_back_while_binding(Callback body) {
  while_choosing = &body;
  chosen_function();
  while_choosing = nullptr;
}

// CMake links it so that its stubs have no rules, as LLD leaves them.
void call_through_stub() {
  getppid();
  no_tail_call();
}

}  // extern "C"
