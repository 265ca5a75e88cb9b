// One signal that the crash handler has taken, and the way back to the action that it had.
//
// After the report the process must die as it would have, and only the kernel can deliver a signal
// exactly as an action asks. So the earlier action is put back and the same signal is queued again.
// When the handler returns, it arrives with the original registers and siginfo: for the earlier
// handler, or for the core file.

#ifndef SIGWALK_LIB_CRASH_CAUGHT_SIGNAL_H_
#define SIGWALK_LIB_CRASH_CAUGHT_SIGNAL_H_

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "lib/crash/delivery.h"
#include "lib/os/signals.h"

namespace sigwalk::internal {

// The crash handler may be installed again over a handler that has replaced it. That one has saved
// ours, and may call it or put it back. Only the address that it saved can then tell which action
// comes next, so each layer has an entry point of its own.
inline constexpr std::size_t kLayers = 8;
using EntryPoints = std::array<SignalHandler, kLayers>;

class CaughtSignal {
 public:
  // These two need the lock of signal actions. With no layer left, the present handler stays.
  void take(int signal, const EntryPoints& entries) noexcept;
  void give_back(int signal, const EntryPoints& entries) const noexcept;

  // False once it has been passed on, by any layer.
  [[nodiscard]] bool awaits_report() const noexcept;

  [[nodiscard]] const struct sigaction& earlier_action(std::size_t layer) const noexcept {
    return layers_[layer].earlier;
  }
  // The same, unless it was for one signal and has had that.
  [[nodiscard]] const struct sigaction& next_action(std::size_t layer) const noexcept;

  // Needs all signals blocked, and the turn if the delivery is direct. False if it is left to the
  // caller to call the next handler: a later one has called ours in its place, and must stay.
  bool pass_on(const Delivery& delivery, std::size_t layer) noexcept;

 private:
  struct Layer {
    struct sigaction earlier {};  // The kernel releases it to handlers, with the entry point.
    // For SA_RESETHAND, which the kernel cannot apply to a call that we make. It orders nothing.
    std::atomic<bool> is_spent{false};
  };

  Layer layers_[kLayers];
  std::size_t used_layers_ = 0;
  // Stamped, since the child of a vfork shares it but has actions of its own. It orders nothing.
  std::atomic<std::uint64_t> passed_on_{0};
};

// Whether the process dies when the signal comes to `action`.
bool is_fatal(const Delivery& delivery, const struct sigaction& action) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_CAUGHT_SIGNAL_H_
