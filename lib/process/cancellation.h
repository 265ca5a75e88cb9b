// pthread_cancel unwinds its victim from a cancellation point, such as write() or close(), or
// from wherever its signal lands. Our code is not ready for either, and the code that a handler
// has interrupted may be inside malloc.

#ifndef SIGWALK_LIB_PROCESS_CANCELLATION_H_
#define SIGWALK_LIB_PROCESS_CANCELLATION_H_

#include <pthread.h>

#include "sigwalk/internal/callback.h"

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

// Holds it back while a handler runs the user's code, and then lets it act as it would have.
void without_cancellation(Callback<void()> work);
void prepare_without_cancellation();  // Before any handler runs.

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_CANCELLATION_H_
