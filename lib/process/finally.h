#ifndef SIGWALK_LIB_PROCESS_FINALLY_H_
#define SIGWALK_LIB_PROCESS_FINALLY_H_

#include <pthread.h>

#include <utility>

#include "sigwalk/internal/callback.h"

// glibc runs the routines that these register when longjmp leaves their frame, and its own
// functions give up their locks that way. No header declares them. Other libcs lack the feature.
#ifdef __GLIBC__
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer*, void (*)(void*), void*) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer*, int) noexcept;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif

namespace sigwalk::internal {

// Runs an action once, when its scope is left by return, by unwinding or by longjmp. glibc tells a
// jump's path from the order of addresses, so it can miss one between two stacks.
// Async-signal-safe.
class Finally {
 public:
  explicit Finally(Callback<void()> action) : action_(action) {
#ifdef __GLIBC__
    const auto on_jump = [](void* self) { static_cast<Finally*>(self)->act(); };
    _pthread_cleanup_push(&buffer_, on_jump, this);
#endif
  }
  Finally(const Finally&) = delete;
  Finally& operator=(const Finally&) = delete;
  ~Finally() noexcept(false) {
#ifdef __GLIBC__
    _pthread_cleanup_pop(&buffer_, 0);
#endif
    act();
  }

 private:
  void act() {
    if (!std::exchange(has_acted_, true)) action_();
  }

  Callback<void()> action_;
  bool has_acted_ = false;
#ifdef __GLIBC__
  _pthread_cleanup_buffer buffer_{};
#endif
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_FINALLY_H_
