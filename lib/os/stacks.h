#ifndef SIGWALK_LIB_OS_STACKS_H_
#define SIGWALK_LIB_OS_STACKS_H_

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

// Calls `work` with the stack pointer at or just below `top`. Async-signal-safe.
void call_on_stack(Address top, Callback<void()> work);

// A stack for a handler to move to. It is mapped at its first use, with a guard below it.
class SpareStack {
 public:
  SpareStack() = default;
  SpareStack(const SpareStack&) = delete;
  SpareStack& operator=(const SpareStack&) = delete;
  ~SpareStack();

  // 0 if there is no memory. Async-signal-safe, for one thread at a time.
  Address top();

 private:
  Address low_ = 0;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_STACKS_H_
