// The places that code runs in: threads, signal handlers and fibers.

#ifndef SIGWALK_TESTS_SUPPORT_PLACES_H_
#define SIGWALK_TESTS_SUPPORT_PLACES_H_

#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <csignal>

#include <sigwalk/internal/os/system_calls.h>

#include "tests/support/callback.h"
#include "tests/support/pages.h"

namespace sigwalk::test {

// Runs `body`, which must outlive it, and joins on destruction. A stack whose
// `low` is null is allocated by libc.
class Thread {
 public:
  explicit Thread(Callback body, Region stack = {nullptr, kStackSize});
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

  [[nodiscard]] pthread_t handle() const { return handle_; }

 private:
  Callback body_;
  pthread_t handle_{};
};

inline void on_thread(Callback body, Region stack = {nullptr, kStackSize}) {
  const Thread thread(body, stack);
}

// Runs `body` on a makecontext fiber. Skips the scenario on musl.
void on_fiber(Region stack, Callback body);

// Runs `body` while another thread is inside dl_iterate_phdr, which holds the loader's lock.
void while_loader_is_locked(Callback body);

// For this thread's handlers.
void use_alternate_stack(Region stack);

// From now on `body`, which must stay alive, handles `signal`.
void handle(int signal, Callback body, int flags = 0);

// In a handler: the innermost one's context.
ucontext_t& interrupted();

// Interrupts the calling function itself. raise() would interrupt libc, which
// has no frame pointers. ThreadSanitizer delays all but SIGILL, SIGBUS and the like.
[[gnu::always_inline]] inline void interrupt_here(int signal) {
  namespace os = internal::os;
  internal::arch::system_call(SYS_tgkill, static_cast<std::uintptr_t>(os::process_id()),
                              static_cast<std::uintptr_t>(os::thread_id()),
                              static_cast<std::uintptr_t>(signal));
}

// For scenarios that walk from inside a handler, not from its context.
void skip_if_handlers_are_wrapped();

// Runs `body` in a handler, with every frame above it in the chain.
void in_handler(Callback body, int signal = SIGILL);

// Runs `body`, and `at_each_instruction` in a handler after every one of its
// instructions. Skips the scenario where there is no trap flag.
void single_step(Callback body, Callback at_each_instruction);

// From `at_each_instruction`: lets the rest run at full speed.
void stop_stepping();

// Sends SIGPROF to this thread every `microseconds`, until destroyed.
class Ticker {
 public:
  explicit Ticker(long microseconds);
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker();

 private:
  int timer_ = 0;
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SUPPORT_PLACES_H_
