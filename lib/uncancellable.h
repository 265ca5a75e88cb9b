#ifndef SIGWALK_LIB_UNCANCELLABLE_H_
#define SIGWALK_LIB_UNCANCELLABLE_H_

#include <pthread.h>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Holds back pthread_cancel. It acts by unwinding from calls such as close(), and
// in a noexcept function that would end the process.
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
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNCANCELLABLE_H_
