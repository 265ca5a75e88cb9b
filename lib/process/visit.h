// The entry and exit of a signal handler. It interrupts a host that knows nothing of us, uses a
// run that another thread may be stopping, and does not always end by returning: where it lets
// signals in, one of the host's handlers may leave it by siglongjmp or pthread_exit.
//
// Invariant INSIDE: a handler uses a run only while its thread is listed in the run's Gate, and
// however it ends, it takes the thread off. So stop() can wait for the list without a deadline.

#ifndef SIGWALK_LIB_PROCESS_VISIT_H_
#define SIGWALK_LIB_PROCESS_VISIT_H_

#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/signals/signal_mask.h"

namespace sigwalk::internal {

// A fault whose signal is blocked kills the process, so these are never blocked.
inline constexpr std::uint64_t kFaultSignals = signal_bit(SIGSEGV) | signal_bit(SIGBUS) |
                                               signal_bit(SIGILL) | signal_bit(SIGFPE) |
                                               signal_bit(SIGTRAP) | signal_bit(SIGSYS);

// The threads whose handlers are using a run.
class Gate {
 public:
  // A thread pointer, or 0. A handler takes an entry and then loads whether its run is open;
  // stop() closes the run and then loads the entries. All are sequentially consistent, so one
  // sees the other, and clearing an entry releases the handler's work to stop().
  using Entry = std::atomic<Address>;

  Entry* enter() noexcept;  // Null if a thousand threads are inside already.
  bool remove_this_thread() noexcept;
  void remove_other_threads() noexcept;
  void wait_until_empty(Callback<bool()> is_too_late) const;

 private:
  static constexpr std::size_t kEntries = 1024;
  Entry entries_[kEntries] = {};
};

// One handler's use of a run. Unwinding may pass through it, so the handler is not noexcept.
class Visit {
 public:
  // Calls `work` inside the gate, and keeps errno. All but kFaultSignals must be blocked.
  static void make(Gate& gate, const ucontext_t& context, Callback<void(Visit&)> work);

  // Afterwards the run may be freed, though the handler goes on.
  void step_out() noexcept;

  // Runs `work` with all signals let in that the interrupted code let in, but ours and libc's.
  // A handler that waits, or that may hit a barrier, has to let a collector stop it.
  void with_signals_let_in(int our_signal, Callback<void()> work);

  // The bytes of the alternate stack that lie below the caller, if the handler runs there.
  [[nodiscard]] std::size_t stack_left() const noexcept;
  [[nodiscard]] bool is_on_alternate_stack() const noexcept { return stack_left() != SIZE_MAX; }

 private:
  Visit(Gate::Entry* entry, const ucontext_t& context) : entry_(entry), context_(context) {}

  Gate::Entry* entry_;
  const ucontext_t& context_;
  std::uint64_t blocked_ = ~kFaultSignals;  // By us, at present.
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_VISIT_H_
