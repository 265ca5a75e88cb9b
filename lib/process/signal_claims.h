// Installs the library's one signal handler, and hands each signal to those who have claimed it.

#ifndef SIGWALK_LIB_PROCESS_SIGNAL_CLAIMS_H_
#define SIGWALK_LIB_PROCESS_SIGNAL_CLAIMS_H_

#include <ucontext.h>

#include <csignal>
#include <system_error>

#include "sigwalk/collector.h"

namespace sigwalk::internal {

// A signal can have one claimant in each role.
enum class Role { sampler, handshake };

struct SignalUse {
  int signal;
  Role role;
  // Here `automatic` is the alternate stack, without the user's word that a collector may stop a
  // thread there.
  HandlerStack stack;
  bool needs_handler = true;
};

class Claimant {
 public:
  // In the handler, with all but kFaultSignals blocked. True if it served a handshake.
  virtual bool deliver(const siginfo_t& info, ucontext_t& context) = 0;

 protected:
  ~Claimant() = default;
};

// A runtime's handlers let a collector stop them, and a collector that finds a thread on its
// alternate stack scans the wrong memory. Other handlers are safest there.
inline HandlerStack choose_stack(HandlerStack wanted, const Runtime& runtime) {
  const bool has_runtime = runtime.add_frames != nullptr || runtime.is_busy != nullptr;
  return wanted == HandlerStack::automatic && has_runtime ? HandlerStack::interrupted : wanted;
}

std::error_code check_signal_use(const SignalUse& use);

// Both with the state lock. A late signal may still reach `claimant`, so it must never be freed.
// The last to release a signal discards it where it is pending, and restores its old action.
std::error_code claim_signal(const SignalUse& use, Claimant& claimant);
void release_signal(const SignalUse& use, const Claimant& claimant);

// False if the host has taken a claimed signal, and does not pass it on. It may run the host's
// handler, so call it without the state lock.
bool signal_reaches_us(int signal);

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_SIGNAL_CLAIMS_H_
