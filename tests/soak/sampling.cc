#include "tests/soak/sampling.h"

#include <ucontext.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstddef>

#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/os/system_calls.h"
#include "tests/soak/tally.h"
#include "tests/soak/unwinders.h"

// Older C libraries have the field but not its documented name.
#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid
#endif

namespace sigwalk::soak {
namespace {

constexpr std::size_t kCapacity = 64;

// Each orders its thread's earlier writes before that thread's handler.
thread_local std::atomic<Sampling*> current_sampling{nullptr};
thread_local std::atomic<void*> awaited_caller{nullptr};

// From the interrupted registers, and from the handler through the signal's frame.
void walk_healthy_stack(const Registers& interrupted, void* caller) {
  for (const auto unwind : {unwind_with_static_tls, unwind_with_table_tls}) {
    for (const Registers* start : {&interrupted, static_cast<const Registers*>(nullptr)}) {
      void* pcs[kCapacity];
      void** const end = pcs + unwind(start, pcs, kCapacity).depth;
      require(std::find(pcs, end, caller) != end, "a healthy walk finds its callers");
      tally.healthy_walks.add();
    }
  }
}

bool is_on_alternate_stack() {
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace

Sampling::Sampling(std::uint64_t seed) : random_(seed) {
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  require(sigaction(SIGPROF, &action, nullptr) == 0, "sigaction works");

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGPROF;
  event.sigev_notify_thread_id = static_cast<pid_t>(internal::os::thread_id());
  require(timer_create(CLOCK_MONOTONIC, &event, &timer_) == 0, "timer_create works");
  current_sampling = this;
  arm();
}

Sampling::~Sampling() {
  current_sampling = nullptr;
  timer_delete(timer_);
}

// Out of line, because a fiber may have moved since it last used TLS.
[[gnu::noinline]] void Sampling::await_sample(void* return_address) {
  awaited_caller = return_address;
  while (awaited_caller != nullptr) {
  }
}

void Sampling::on_signal(int, siginfo_t*, void* context) {
  Sampling* const self = current_sampling;
  if (self == nullptr) return;
  const int saved_errno = errno;
  const Registers interrupted = internal::arch::registers_of(*static_cast<ucontext_t*>(context));
  for (int i = 0; i < kJunkWalksPerSignal; ++i) self->walk_from_junk(interrupted);
  if (void* const caller = awaited_caller.exchange(nullptr)) {
    walk_healthy_stack(interrupted, caller);
  }
  require(errno == saved_errno, "errno is left alone");

  tally.signals.add();
  if (is_on_alternate_stack()) tally.signals_on_alternate_stacks.add();
  self->arm();
}

void Sampling::walk_from_junk(const Registers& interrupted) {
  Registers start = junk.registers(interrupted, random_);
  const auto unwind = random_() % 2 == 0 ? unwind_with_static_tls : unwind_with_table_tls;
  void* pcs[kCapacity];
  const Trace trace = unwind(&start, pcs, kCapacity);
  require(trace.depth >= 1 && trace.depth <= kCapacity, "the depth fits the buffer");
  require(trace.stop == Stop::end_of_chain || trace.stop == Stop::unreadable ||
              (trace.stop == Stop::buffer_full && trace.depth == kCapacity),
          "the stop is one that frame pointers can give");
  tally.junk_walks.add();
  if (trace.depth > 1) tally.junk_walks_with_callers.add();
  if (trace.stop == Stop::unreadable) tally.junk_walks_unreadable.add();

  if (random_() % 8 != 0) start.pc = junk.pc(random_);
  const Trace by_rules = unwind_exactly(&start, pcs, kCapacity);
  require(by_rules.depth >= 1 && by_rules.depth <= kCapacity, "the depth fits the buffer");
  if (by_rules.depth > 1) tally.exact_junk_walks_with_callers.add();
}

// One shot at a time: a period shorter than the handler would starve the thread.
void Sampling::arm() {
  itimerspec delay{};
  delay.it_value.tv_nsec = static_cast<long>(10'000 + random_() % 50'000);
  require(timer_settime(timer_, 0, &delay, nullptr) == 0, "timer_settime works");
}

}  // namespace sigwalk::soak
