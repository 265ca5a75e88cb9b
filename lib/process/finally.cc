#include "lib/process/finally.h"

#include <pthread.h>

#include <utility>

// glibc runs the routines that these register when longjmp leaves their frame, and its own
// functions give up their locks that way. No header declares them. Other libcs lack the feature.
#ifdef __GLIBC__
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void _pthread_cleanup_push(_pthread_cleanup_buffer*, void (*)(void*), void*) noexcept;
extern "C" void _pthread_cleanup_pop(_pthread_cleanup_buffer*, int) noexcept;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
#endif

namespace sigwalk::internal {

// AddressSanitizer would move `scope` off the stack, where glibc looks for it.
[[gnu::noinline, gnu::no_sanitize_address]] void call_and_finally(Callback<void()> work,
                                                                  Callback<void()> cleanup) {
  struct Scope {
    static void leave(void* scope) {
      auto& self = *static_cast<Scope*>(scope);
      if (!std::exchange(self.is_left, true)) self.cleanup();
    }
    ~Scope() noexcept(false) {
#ifdef __GLIBC__
      _pthread_cleanup_pop(&buffer, 0);
#endif
      leave(this);
    }

    Callback<void()> cleanup;
    bool is_left = false;
#ifdef __GLIBC__
    _pthread_cleanup_buffer buffer{};
#endif
  } scope{cleanup};
#ifdef __GLIBC__
  _pthread_cleanup_push(&scope.buffer, Scope::leave, &scope);
#endif
  work();
}

}  // namespace sigwalk::internal
