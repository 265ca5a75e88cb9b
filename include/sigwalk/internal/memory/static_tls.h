// Per-thread state in static TLS, for executables. It is constant-initialised
// and reached by an offset from the thread pointer, with no call.

#ifndef SIGWALK_INTERNAL_MEMORY_STATIC_TLS_H_
#define SIGWALK_INTERNAL_MEMORY_STATIC_TLS_H_

#include <atomic>

#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/page_bitmap.h"
#include "sigwalk/internal/memory/stack_source.h"
#include "sigwalk/internal/memory/thread.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {
inline namespace static_tls {

struct ThreadState {
  // Releases main_stack's bounds to a handler on this thread. A handler that
  // interrupts the search finds and stores the same value.
  std::atomic<StackSource> source{StackSource::not_sought};
  PageBitmap pages;
};
static_assert(sizeof(ThreadState) <= kMaxThreadStateSize);

// Unlike thread_local, __thread refuses anything that needs a constructor.
[[gnu::tls_model("initial-exec")]] inline __thread ThreadState thread_state;

// Makes no call. No other thread writes to this state, so its streak needs no bound.
[[gnu::always_inline]] inline WarmThread warm_thread(Address /*own_sp*/) noexcept {
  return {&thread_state.pages, ~Address{0}};
}

[[gnu::always_inline]] inline Thread current_thread() noexcept {
  StackSource source = thread_state.source.load(std::memory_order_acquire);
  if (SIGWALK_INTERNAL_UNLIKELY(source == StackSource::not_sought)) {
    source = find_stack_source();
    thread_state.source.store(source, std::memory_order_release);
  }
  return {source, stack_block(source, arch::thread_pointer()), &thread_state.pages};
}

}  // namespace static_tls
}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_STATIC_TLS_H_
