// One signal that the crash handler has taken, and the way back to the action that it had.
//
// After the report the process must die as it would have, and only the kernel can deliver a signal
// exactly as an action asks. So the earlier action is put back and the same signal is queued again.
// When the handler returns, it arrives with the original registers and siginfo: for the earlier
// handler, or for the core file.

#ifndef SIGWALK_LIB_CRASH_CAUGHT_SIGNAL_H_
#define SIGWALK_LIB_CRASH_CAUGHT_SIGNAL_H_

#include <atomic>
#include <csignal>
#include <cstdint>

#include "lib/crash/delivery.h"
#include "lib/os/signals.h"

namespace sigwalk::internal {

class CaughtSignal {
 public:
  // These two need the lock of signal actions.
  void take(int signal, SignalHandler handler) noexcept;
  void give_back(int signal, SignalHandler handler) noexcept;

  // False once it has been passed on. If it comes even so, it is from the action that it went to.
  [[nodiscard]] bool awaits_report() const noexcept;

  // Where it goes next, given what awaits_report() said when it came.
  [[nodiscard]] const struct sigaction& next_action(bool awaited_report) const noexcept {
    return awaited_report ? earlier_ : earliest_;
  }

  // Needs all signals blocked. False if it is left to the caller to call `next`: a later handler
  // has called ours in its place, and must stay installed.
  bool pass_on(const Delivery& delivery, const struct sigaction& next) noexcept;

 private:
  bool is_taken_ = false;
  struct sigaction earlier_ {};
  // It differs from `earlier_` if we were installed again, over a handler that had replaced ours.
  struct sigaction earliest_ {};
  // Stamped, since the child of a vfork shares it but has actions of its own. Clearing it releases
  // the two actions to handlers on any thread.
  std::atomic<std::uint64_t> passed_on_{0};
};

// Whether the process dies when the signal comes to `action`.
bool is_fatal(const Delivery& delivery, const struct sigaction& action) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_CAUGHT_SIGNAL_H_
