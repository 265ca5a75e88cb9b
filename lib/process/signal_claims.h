// Installs the library's one signal handler, and hands each signal to those who have claimed it.

#ifndef SIGWALK_LIB_PROCESS_SIGNAL_CLAIMS_H_
#define SIGWALK_LIB_PROCESS_SIGNAL_CLAIMS_H_

#include <system_error>

#include "sigwalk/collector.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

class LifeCycle;

// A signal can have one claim in each role.
enum class Role { sampler, handshake };

struct SignalUse {
  int signal;
  Role role;
  HandlerStack stack;  // As choose_stack() gives it.
  bool needs_handler = true;
};

inline bool is_given(const Runtime& runtime) {
  return runtime.add_frames != nullptr || runtime.is_busy != nullptr;
}

// add_frames runs where a collector may stop it, and a collector that finds a thread on its
// alternate stack scans the wrong memory. So `automatic` is left only if there is no Runtime. It
// then means the alternate stack, with the collector's signals kept out while the handler is on it.
inline HandlerStack choose_stack(HandlerStack wanted, const Runtime& runtime) {
  return wanted == HandlerStack::automatic && is_given(runtime) ? HandlerStack::interrupted
                                                                : wanted;
}

std::error_code check_signal_use(const SignalUse& use);

// The rest needs the state lock. The last to release a signal discards it where it is pending, and
// restores its old action.
std::error_code claim_signal(const SignalUse& use, LifeCycle& claimant);
void release_signal(const SignalUse& use, const LifeCycle& claimant);

// False if the host has taken a claimed signal and keeps it. Only a signal that arrives shows that
// the host's handler passes it on to ours, so until one does, this asks whether one `is_overdue`.
bool signal_reaches_us(int signal, Callback<bool()> is_overdue);

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_SIGNAL_CLAIMS_H_
