#include "tests/support/places.h"

#include <link.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <optional>

#include "tests/support/scenario.h"

namespace sigwalk::test {
namespace {

std::optional<Callback> handlers[NSIG];
thread_local ucontext_t* innermost_context = nullptr;

void dispatch(int signal, siginfo_t*, void* context) {
  ucontext_t* const outer = innermost_context;
  innermost_context = static_cast<ucontext_t*>(context);
  (*handlers[signal])();
  innermost_context = outer;
}

}  // namespace

Thread::Thread(Callback body, Region stack) : body_(body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  CHECK((stack.low ? pthread_attr_setstack(&attributes, stack.low, stack.size)
                   : pthread_attr_setstacksize(&attributes, stack.size)) == 0);
  const auto start = [](void* callback) -> void* {
    // ThreadSanitizer allocates a thread's queue of signals in its first blocking call, and old
    // releases lose a signal that arrives meanwhile. So that call comes before any is sent.
    if (is_thread_sanitized()) usleep(0);
    (*static_cast<Callback*>(callback))();
    return nullptr;
  };
  CHECK(pthread_create(&handle_, &attributes, start, &body_) == 0);
  pthread_attr_destroy(&attributes);
}

Thread::~Thread() { pthread_join(handle_, nullptr); }

void on_fiber([[maybe_unused]] Region stack, [[maybe_unused]] Callback body) {
#ifdef __GLIBC__
  static thread_local const Callback* starting = nullptr;
  starting = &body;
  ucontext_t creator;
  ucontext_t fiber;
  CHECK(getcontext(&fiber) == 0);
  fiber.uc_stack.ss_sp = stack.low;
  fiber.uc_stack.ss_size = stack.size;
  fiber.uc_link = &creator;
  void (*const start)() = [] {
    (*starting)();
    no_tail_call();
  };
  makecontext(&fiber, start, 0);
  CHECK(swapcontext(&creator, &fiber) == 0);
  starting = nullptr;
#else
  skip("musl has no makecontext");
#endif
}

void while_loader_is_locked(Callback body) {
  enum class Phase { starting, locked, done };
  static std::atomic<Phase> phase;  // Only paces the two threads.
  phase = Phase::starting;
  const auto hold = [] {
    const auto wait = [](dl_phdr_info*, std::size_t, void*) {
      for (phase = Phase::locked; phase != Phase::done;) usleep(100);
      return 1;
    };
    dl_iterate_phdr(wait, nullptr);
  };
  const Thread holder(hold);
  while (phase != Phase::locked) usleep(100);
  body();
  phase = Phase::done;
}

void use_alternate_stack(Region stack) {
  stack_t alternate{};
  alternate.ss_sp = stack.low;
  alternate.ss_size = stack.size;
  alternate.ss_flags = stack.low ? 0 : SS_DISABLE;
  CHECK(sigaltstack(&alternate, nullptr) == 0);
}

void handle(int signal, Callback body, int flags) {
  handlers[signal] = body;
  struct sigaction action {};
  action.sa_sigaction = dispatch;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART | flags;
  CHECK(sigaction(signal, &action, nullptr) == 0);
}

ucontext_t& interrupted() { return *innermost_context; }

void skip_if_handlers_are_wrapped() {
  if (is_thread_sanitized())
    skip("ThreadSanitizer calls handlers from code without frame pointers");
}

void in_handler(Callback body, int signal) {
  volatile bool handled = false;
  const auto handler = [&] {
    body();
    handled = true;
  };
  handle(signal, handler);
  interrupt_here(signal);
  CHECK(handled);
}

#ifdef __x86_64__
constexpr greg_t kTrapFlag = 0x100;
void stop_stepping() { interrupted().uc_mcontext.gregs[REG_EFL] &= ~kTrapFlag; }
#else
void stop_stepping() {}
#endif

void single_step([[maybe_unused]] Callback body, [[maybe_unused]] Callback at_each_instruction) {
#ifdef __x86_64__
  if (internal::arch::running_on_valgrind()) skip("Valgrind has no trap flag");
  volatile bool stepping = true;
  const auto on_trap = [&] {
    greg_t& flags = interrupted().uc_mcontext.gregs[REG_EFL];
    flags = stepping ? flags | kTrapFlag : flags & ~kTrapFlag;
    if (stepping) at_each_instruction();
  };
  handle(SIGTRAP, on_trap);
  interrupt_here(SIGTRAP);
  body();
  stepping = false;
  no_tail_call();
#else
  skip("only x86-64 lets a thread single-step itself");
#endif
}

// Raw system calls, since the name of sigevent's thread field differs by libc.
Ticker::Ticker(long microseconds) {
  struct {
    void* value = nullptr;
    int signal = SIGPROF;
    int notify = 4;  // SIGEV_THREAD_ID
    int thread[12] = {static_cast<int>(internal::os::thread_id())};
  } event;
  CHECK(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_) == 0);
  const itimerspec period{{0, microseconds * 1000}, {0, microseconds * 1000}};
  CHECK(syscall(SYS_timer_settime, timer_, 0, &period, nullptr) == 0);
}

Ticker::~Ticker() { syscall(SYS_timer_delete, timer_); }

}  // namespace sigwalk::test
