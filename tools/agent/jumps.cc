// A jump out of a handler restores the signal mask inside libc, and before it leaves the alternate
// stack. Or it restores none, and what the agent has blocked for the handler stays blocked.

#include "tools/agent/libc.h"
#include "tools/agent/signals.h"

namespace sigwalk::tool {

// libc declares most of these never to return, and such functions make no tail calls.
void hook_longjmp(void* place, int value) asm("longjmp");
void hook_checked_longjmp(void* place, int value) asm("__longjmp_chk");
int hook_setcontext(const void* context) asm("setcontext");
int hook_swapcontext(void* present, const void* context) asm("swapcontext");
[[gnu::alias("longjmp")]] decltype(hook_longjmp) hook_plain_longjmp asm("_longjmp");
[[gnu::alias("longjmp")]] decltype(hook_longjmp) hook_siglongjmp asm("siglongjmp");

void hook_longjmp(void* place, int value) {
  lower_shield();
  libc.longjmp(place, value);
}

void hook_checked_longjmp(void* place, int value) {
  lower_shield();
  libc.checked_longjmp(place, value);
}

int hook_setcontext(const void* context) {
  lower_shield();
  return libc.setcontext(context);
}

int hook_swapcontext(void* present, const void* context) {
  lower_shield();
  return libc.swapcontext(present, context);
}

}  // namespace sigwalk::tool
