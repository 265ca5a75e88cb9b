// Installs the library's one signal handler, and hands the signals on.

#ifndef SIGWALK_LIB_SIGNALS_SIGNAL_CLAIMS_H_
#define SIGWALK_LIB_SIGNALS_SIGNAL_CLAIMS_H_

#include <ucontext.h>

#include <csignal>
#include <cstdint>
#include <mutex>
#include <system_error>

#include "sigwalk/internal/signals/signal_mask.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Guards claims, and the starting and stopping of all that makes them. It is held
// across fork. Never refresh unwind tables or run the user's code under it.
std::unique_lock<std::mutex> lock_library();

class SignalClient {
 public:
  // Only signals that report faults can interrupt it.
  virtual void on_signal(const siginfo_t& info, ucontext_t& context) noexcept = 0;

  // In the child, with the lock held. False gives up the claim.
  virtual bool survives_fork() noexcept = 0;

 protected:
  ~SignalClient() = default;
};

// A signal can have one client in each role.
enum class Role { sampler, handshake };

std::error_code check_signal(int signal);

// With the lock held.
std::error_code claim_signal(int signal, Role role, SignalClient& client);

// Without the lock. The last client to go discards pending signals, and restores
// the old action. False if a handler would not leave the client in time, which
// must then be kept for good.
[[nodiscard]] bool release_signal(int signal, Role role);

// With the lock held, for a claim that no handler can be using, as in a new child.
void drop_claim(int signal, Role role);

// Lets in again all that the interrupted code let in, but `signal`. A handler that
// waits, or that may hit a barrier, has to let a collector stop it.
class InterruptedMask {
 public:
  InterruptedMask(const ucontext_t& context, int signal)
      : before_(change_mask(SIG_SETMASK, interrupted_mask(context) | signal_bit(signal))) {}
  InterruptedMask(const InterruptedMask&) = delete;
  InterruptedMask& operator=(const InterruptedMask&) = delete;
  ~InterruptedMask() { change_mask(SIG_SETMASK, before_); }

 private:
  std::uint64_t before_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_SIGNALS_SIGNAL_CLAIMS_H_
