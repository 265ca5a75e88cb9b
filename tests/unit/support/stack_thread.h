// A thread on a stack of the caller's choosing, which std::thread cannot offer.

#ifndef SIGWALK_TESTS_UNIT_SUPPORT_STACK_THREAD_H_
#define SIGWALK_TESTS_UNIT_SUPPORT_STACK_THREAD_H_

#include <pthread.h>

#include <functional>
#include <system_error>
#include <utility>

#include "sigwalk/internal/address.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class StackThread {
 public:
  // An empty `stack` leaves the choice to libc.
  StackThread(Range stack, std::function<void()> body) : body_(std::move(body)) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    int error = 0;
    if (!stack.empty()) {
      error = pthread_attr_setstack(&attributes, pointer_to(stack.low), stack.high - stack.low);
    }
    if (error == 0) error = pthread_create(&thread_, &attributes, run, this);
    pthread_attr_destroy(&attributes);
    if (error != 0) throw std::system_error(error, std::generic_category(), "pthread_create");
  }
  StackThread(const StackThread&) = delete;
  StackThread& operator=(const StackThread&) = delete;
  ~StackThread() { pthread_join(thread_, nullptr); }

 private:
  static void* run(void* self) {
    static_cast<StackThread*>(self)->body_();
    return nullptr;
  }

  std::function<void()> body_;
  pthread_t thread_{};
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_TESTS_UNIT_SUPPORT_STACK_THREAD_H_
