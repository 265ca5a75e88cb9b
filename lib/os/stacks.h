#ifndef SIGWALK_LIB_OS_STACKS_H_
#define SIGWALK_LIB_OS_STACKS_H_

#include <csignal>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

// Calls `work` with the stack pointer at or just below `top`. Async-signal-safe.
void call_on_stack(Address top, Callback<void()> work);

// Once a handler has moved off the alternate stack, the kernel would put the next signal's frame
// there, on top of the handler's. So it disables that stack, and restores it before it moves back.
stack_t disable_alternate_stack() noexcept;
void restore_alternate_stack(const stack_t& stack) noexcept;

// A stack for a handler to move to. It is mapped at its first use, with a guard below it.
class SpareStack {
 public:
  SpareStack() = default;
  SpareStack(const SpareStack&) = delete;
  SpareStack& operator=(const SpareStack&) = delete;
  ~SpareStack();

  // 0 if there is no memory. Async-signal-safe, for one thread at a time.
  Address top();

  static constexpr std::size_t kSize = 256 << 10;

 private:
  Address low_ = 0;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_STACKS_H_
