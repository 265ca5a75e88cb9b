// The entry and exit of a signal handler. It interrupts a host that knows nothing of us, uses a
// run that another thread may be stopping, and does not always end by returning: where it lets
// signals in, one of the host's handlers may leave it by siglongjmp or pthread_exit.
//
// Invariant INSIDE: a handler uses a run only while its thread is listed in the run's Gate, and
// takes it off again as it leaves. So stop() can wait for the list without a deadline. libc does
// not report every jump, so stop() also drops a thread that the kernel shows to have left.

#ifndef SIGWALK_LIB_PROCESS_VISIT_H_
#define SIGWALK_LIB_PROCESS_VISIT_H_

#include <ucontext.h>

#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "lib/os/signals.h"
#include "lib/os/stacks.h"
#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/signals/signal_mask.h"

namespace sigwalk::internal {

// For a handler that the kernel did not start with our mask. The first returns the mask as it was.
std::uint64_t block_signals_for_visit() noexcept;
void unblock_signals_after_visit(std::uint64_t mask) noexcept;

// The bytes of the alternate stack that lie below the caller; SIZE_MAX if the handler is not on it.
std::size_t alternate_stack_left(const ucontext_t& context) noexcept;

// The threads whose handlers are using a run.
class Gate {
 public:
  struct Entry {
    // A thread pointer, or 0. A handler takes an entry and then loads whether its run is open;
    // stop() closes the run and then loads the entries. All are sequentially consistent, so one
    // sees the other, and clearing an entry releases the handler's work to stop().
    std::atomic<Address> thread{0};
    // Set before the user's code runs, and cleared before `thread`. It orders nothing.
    std::atomic<pid_t> tid{0};
  };

  Entry* enter() noexcept;  // Null if a thousand threads are inside already.
  void remove_other_threads() noexcept;

  // Waits until the gate is empty or `is_too_late`. It cannot wait for the caller, or for a thread
  // that has left unnoticed, and returns false if it had to remove one of those.
  bool wait_until_empty(int signal, Callback<bool()> is_too_late);

 private:
  static constexpr std::size_t kEntries = 1024;
  Entry entries_[kEntries];
};

// One handler's use of a run. Unwinding may pass through it, so the handler is not noexcept.
class Visit {
 public:
  // Calls `work` inside the gate, and keeps errno. All but kFaultSignals must be blocked.
  static void make(Gate& gate, const ucontext_t& context, Callback<void(Visit&)> work);

  // Call it before the user's code, so that stop() can ask the kernel about the thread.
  void identify(pid_t tid) noexcept { entry_->tid.store(tid, std::memory_order_relaxed); }

  // Afterwards the run may be freed, though the handler goes on.
  void step_out() noexcept;

  // Runs `work` with all signals let in that the interrupted code let in, but ours and libc's.
  // A handler that waits, or that may hit a barrier, has to let a collector stop it.
  void with_signals_let_in(int our_signal, Callback<void()> work);

  // Alternate stacks are small and seldom have a guard page, so if the handler is on one, this
  // runs `work` on `spare`. False, without calling it, if there is no memory for that.
  bool with_room(SpareStack& spare, Callback<void()> work);

  // Runs `work` where a collector expects a thread: not on an alternate stack. False, without
  // calling it, if the thread was interrupted on a stack of unknown size, such as a goroutine's.
  bool on_interrupted_stack(Callback<void()> work);

 private:
  Visit(Gate::Entry* entry, const ucontext_t& context) : entry_(entry), context_(context) {}

  void guard(Callback<void()> work, Callback<void()> cleanup);
  void move_to(Address top, Callback<void()> work);

  Gate::Entry* entry_;
  const ucontext_t& context_;
  std::uint64_t blocked_ = ~kFaultSignals;  // By us, at present.
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_VISIT_H_
