// How a signal has reached the crash handler. The kernel is not its only caller: a handler that was
// installed later may pass signals on to it. And a host that saves and restores it with signal()
// drops SA_SIGINFO, which leaves junk in the second and third arguments.

#ifndef SIGWALK_LIB_CRASH_DELIVERY_H_
#define SIGWALK_LIB_CRASH_DELIVERY_H_

#include <ucontext.h>

#include <csignal>

#include "lib/os/signals.h"
#include "sigwalk/sigwalk.h"

namespace sigwalk::internal {

struct Delivery {
  [[nodiscard]] bool is_known_fault() const noexcept { return info != nullptr && is_fault(*info); }
  [[nodiscard]] bool may_be_fault() const noexcept {
    return info != nullptr ? is_fault(*info) : (signal_bit(signal) & kFaultSignals) != 0;
  }

  // It decides `is_direct`, and drops arguments that are junk.
  [[gnu::noinline]] void check() noexcept {
    const struct sigaction present = action_of(signal);
    const bool has_arguments = (present.sa_flags & SA_SIGINFO) != 0;
    is_direct = has_arguments && present.sa_sigaction == entry;
    if (is_direct || (has_arguments && is_readable(info, sizeof *info) &&
                      info->si_signo == signal && is_readable(context, arch::kContextPc))) {
      return;
    }
    info = nullptr;
    context = nullptr;
  }

  SignalHandler entry;  // The function that was called.
  int signal;
  const siginfo_t* info;   // Null if it is unknown,
  ucontext_t* context;     // and then so is this.
  Registers caller;        // Of the handler. Its stack leads through the signal's frame.
  bool is_direct = false;  // The kernel made the call, so no other code runs before the return.
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_DELIVERY_H_
