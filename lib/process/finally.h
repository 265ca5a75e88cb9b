#ifndef SIGWALK_LIB_PROCESS_FINALLY_H_
#define SIGWALK_LIB_PROCESS_FINALLY_H_

#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

// Calls `work`, and then `cleanup` once, whether `work` returns, unwinds or is left by longjmp.
// glibc tells a jump's path from the order of addresses, so it can miss one between two stacks.
// Async-signal-safe.
void call_and_finally(Callback<void()> work, Callback<void()> cleanup);

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_FINALLY_H_
