// The part of the read policy that needs no system call: how far up from a walk's
// first stack pointer memory is already known to be loadable in place. Each function
// returns that end, or 0. They keep the invariant LIVE of stack_reader.h, and
// `own_sp` is what it is there.

#ifndef SIGWALK_INTERNAL_MEMORY_WARM_STACK_H_
#define SIGWALK_INTERNAL_MEMORY_WARM_STACK_H_

#include <atomic>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/current_thread.h"
#include "sigwalk/internal/memory/module_state.h"
#include "sigwalk/internal/memory/read_policy.h"
#include "sigwalk/internal/memory/registered_stacks.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

[[gnu::always_inline]] inline bool is_current(const PageBitmap& pages) noexcept {
  return pages.is_of(forget_epoch.load(std::memory_order_acquire));
}

// Makes no call. It gets a Thread, so use it once, at the start of a noinline function.
[[gnu::always_inline]] inline Address warm_end_of_thread_stack(Address own_sp,
                                                               Address sp) noexcept {
  const WarmThread thread = warm_thread(own_sp);
  if (SIGWALK_INTERNAL_UNLIKELY(thread.pages == nullptr || sp < own_sp)) return 0;
  if (SIGWALK_INTERNAL_UNLIKELY(!is_current(*thread.pages))) return 0;
  return lesser(thread.pages->streak_end(own_sp), thread.stack_high);
}

[[gnu::noinline]] inline Address warm_end_of_cached_pages(Address sp) noexcept {
  const Thread thread = current_thread();
  if (thread.stack.contains(sp) || !is_current(*thread.pages)) return 0;
  return lesser(thread.pages->known_end(sp, kLookAhead), foreign_limit(thread, sp));
}

[[gnu::always_inline]] inline Address warm_end_elsewhere(ReadPolicy policy, Address own_sp,
                                                         Address sp) noexcept {
  const Address live_sp = policy.start_is_parked ? sp : own_sp;
  const Range registered = registered_stack_at(live_sp);
  if (SIGWALK_INTERNAL_LIKELY(live_sp <= sp && sp < registered.high)) {
    return arch::running_on_valgrind() ? 0 : registered.high;
  }
  return policy.foreign == Foreign::cache ? warm_end_of_cached_pages(sp) : 0;
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_WARM_STACK_H_
