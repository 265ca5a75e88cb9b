// Where a report runs. The thread may have little stack left, the process's memory may be corrupt,
// and any file may block for good. So a report moves to a stack of its own, and is broken off if it
// faults or stops making progress. Only one thread at a time has a Shelter: the one with the turn.

#ifndef SIGWALK_LIB_CRASH_SHELTER_H_
#define SIGWALK_LIB_CRASH_SHELTER_H_

#include <ucontext.h>

#include <cstdint>

#include "lib/crash/other_threads.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

class Shelter {
 public:
  // What becomes of the process once the report has been written.
  enum class Fate { goes_on, dies };

  // Needs the turn, and all signals blocked. If the process dies, stopped threads stay stopped.
  // `hosts_mask` has the signals that the host itself blocks on this thread.
  static void enter(Fate fate, std::uint64_t hosts_mask, Callback<void(Shelter&)> work) noexcept;

  // For a handler of a fault. It does not return if the fault is within survive().
  static void break_off_if_inside() noexcept;

  // For a thread that waits for the turn with all signals blocked, and so cannot be asked by one.
  static void pause_if_asked(const ucontext_t& context) noexcept;

  // False if `work` was broken off. It is left by siglongjmp then.
  bool survive(Callback<void()> work) const noexcept;  // NOLINT(modernize-use-nodiscard)

  // The watchdog breaks off work that goes five seconds without this.
  void note_progress() const noexcept;

  // One that the host does not use, for stopping threads; 0 if there is none.
  [[nodiscard]] int signal() const noexcept { return signal_; }

  [[nodiscard]] Fate fate() const noexcept { return fate_; }

  static OtherThreads& other_threads() noexcept;

 private:
  Fate fate_ = Fate::goes_on;
  int signal_ = 0;
  long timer_ = -1;  // The watchdog. It is negative if the kernel gave none.
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_SHELTER_H_
