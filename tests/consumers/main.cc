// The smallest program that uses sigwalk.

#include <cstdio>

#include <sigwalk/sigwalk.h>

int main() {
  char fiber_stack[4096];
  const sigwalk::StackRegistration registration(fiber_stack, sizeof fiber_stack);
  void* pcs[8];
  const sigwalk::Trace trace = sigwalk::unwind(pcs, 8);
  std::printf("%zu frames\n", trace.depth);
  return registration && trace.depth >= 2 && pcs[1] == __builtin_return_address(0) ? 0 : 1;
}
