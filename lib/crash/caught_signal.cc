#include "lib/crash/caught_signal.h"

#include "lib/crash/turn.h"

namespace sigwalk::internal {
namespace {

void queue_again(const Delivery& delivery) {
  const long self = os::thread_id();
  const bool is_queued =
      delivery.info != nullptr &&
      arch::system_call(SYS_rt_tgsigqueueinfo, static_cast<Address>(os::process_id()),
                        static_cast<Address>(self), static_cast<Address>(delivery.signal),
                        address_of(delivery.info)) == 0;
  // A fault comes again by itself.
  if (!is_queued && !delivery.is_known_fault()) send_signal(self, delivery.signal);
}

}  // namespace

void CaughtSignal::take(int signal, SignalHandler handler) noexcept {
  const struct sigaction present = action_of(signal);
  if (present.sa_sigaction != handler) {
    if (!is_taken_) earliest_ = present;
    earlier_ = present;
  }
  is_taken_ = true;
  passed_on_.store(0);
  struct sigaction ours = action_for(handler, kAllSignals);
  // The first delivery decides whether a system call restarts, and the host may count on EINTR.
  if (has_handler(earlier_) && (earlier_.sa_flags & SA_RESTART) == 0) ours.sa_flags &= ~SA_RESTART;
  sigaction(signal, &ours, nullptr);
}

void CaughtSignal::give_back(int signal, SignalHandler handler) noexcept {
  if (!is_taken_ || action_of(signal).sa_sigaction != handler) return;
  sigaction(signal, &earlier_, nullptr);
  is_taken_ = false;
}

bool CaughtSignal::awaits_report() const noexcept { return !is_of_this_process(passed_on_.load()); }

bool CaughtSignal::pass_on(const Delivery& delivery, const struct sigaction& next) noexcept {
  const int signal = delivery.signal;
  passed_on_.store(stamped(0));
  if (has_handler(next) && !delivery.is_direct) return false;
  if (is_fatal(delivery, next)) {
    set_disposition(signal, SIG_DFL);
    // The first process dies only of a fault that comes again, and these two lie behind the thread.
    if (os::process_id() == 1 && (signal == SIGTRAP || signal == SIGSYS)) __builtin_trap();
    // No other signal may come first, and the mask may be one that sigsuspend has replaced.
    if (delivery.is_direct) set_interrupted_mask(*delivery.context, ~signal_bit(signal));
  } else {
    sigaction(signal, &next, nullptr);
  }
  queue_again(delivery);
  return true;
}

// The kernel forces a fault on a process that ignores it. Of other signals, the first process of a
// namespace gets only those that it handles.
bool is_fatal(const Delivery& delivery, const struct sigaction& action) noexcept {
  return !has_handler(action) &&
         (delivery.is_known_fault() || (action.sa_handler == SIG_DFL && os::process_id() != 1));
}

}  // namespace sigwalk::internal
