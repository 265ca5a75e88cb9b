// pthread_cancel unwinds its victim from a cancellation point, such as write() or close(), or
// from wherever its signal lands. Our code is not ready for either, and the code that a handler
// has interrupted may be inside malloc.

#ifndef SIGWALK_LIB_PROCESS_CANCELLATION_H_
#define SIGWALK_LIB_PROCESS_CANCELLATION_H_

#include <pthread.h>

#include <csignal>
#include <cstdint>

#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/signals/signal_mask.h"

namespace sigwalk::internal {

inline constexpr int kCancelSignal = 32;  // Handlers keep it blocked.

// Holds cancellation back, outside handlers.
class Uncancellable {
 public:
  Uncancellable() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

template <class Work>
[[gnu::noinline]] void call_apart(Work& work) noexcept {
  work();
}

// For our functions that the host's handlers call. A handler that has interrupted read() may be
// cancelled at any instruction. That would leak what `work` holds, and it ends the process in a
// noexcept function that calls one which might throw. So the callers of this must call none.
template <class Work>
void with_cancellation_put_off(Work work) noexcept {
  const std::uint64_t mask = change_mask(SIG_BLOCK, signal_bit(kCancelSignal));
  call_apart(work);
  change_mask(SIG_SETMASK, mask);
}

// Holds it back while a handler runs the user's code, and then lets it act as it would have.
void without_cancellation(Callback<void()> work);
void prepare_without_cancellation();  // Before any handler runs.

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_CANCELLATION_H_
