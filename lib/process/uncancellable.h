#ifndef SIGWALK_LIB_PROCESS_UNCANCELLABLE_H_
#define SIGWALK_LIB_PROCESS_UNCANCELLABLE_H_

#include <pthread.h>

namespace sigwalk::internal {

// Holds back pthread_cancel, outside handlers. It acts by unwinding from calls such as close(),
// and in a noexcept function that would end the process.
class Uncancellable {
 public:
  Uncancellable() noexcept { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
  Uncancellable(const Uncancellable&) = delete;
  Uncancellable& operator=(const Uncancellable&) = delete;
  ~Uncancellable() { pthread_setcancelstate(before_, nullptr); }

 private:
  int before_ = PTHREAD_CANCEL_ENABLE;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_UNCANCELLABLE_H_
