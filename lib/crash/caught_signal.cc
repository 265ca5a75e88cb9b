#include "lib/crash/caught_signal.h"

#include <algorithm>

#include "lib/crash/turn.h"

namespace sigwalk::internal {
namespace {

constexpr struct sigaction kDefaultAction {};

// kLayers if the action is not ours.
std::size_t layer_of(const struct sigaction& action, const EntryPoints& entries) {
  return static_cast<std::size_t>(std::find(entries.begin(), entries.end(), action.sa_sigaction) -
                                  entries.begin());
}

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

void CaughtSignal::take(int signal, const EntryPoints& entries) noexcept {
  passed_on_.store(0);
  const struct sigaction present = action_of(signal);
  std::size_t layer = layer_of(present, entries);
  if (layer == kLayers) {
    const auto is_over_it = [&](const Layer& one) {
      return one.earlier.sa_handler == present.sa_handler;
    };
    layer = static_cast<std::size_t>(std::find_if(layers_, layers_ + used_layers_, is_over_it) -
                                     layers_);
    if (layer == kLayers) return;
    used_layers_ = greater(used_layers_, layer + 1);
    layers_[layer].earlier = present;
    layers_[layer].is_spent.store(false);
  }
  const struct sigaction& earlier = layers_[layer].earlier;
  struct sigaction ours = action_for(entries[layer], kAllSignals);
  // The first delivery decides whether a system call restarts, and the host may count on EINTR.
  if (has_handler(earlier) && (earlier.sa_flags & SA_RESTART) == 0) ours.sa_flags &= ~SA_RESTART;
  sigaction(signal, &ours, nullptr);
}

void CaughtSignal::give_back(int signal, const EntryPoints& entries) const noexcept {
  const std::size_t layer = used_layers_ != 0 ? layer_of(action_of(signal), entries) : kLayers;
  if (layer != kLayers) sigaction(signal, &next_action(layer), nullptr);
}

bool CaughtSignal::awaits_report() const noexcept { return !is_of_this_process(passed_on_.load()); }

const struct sigaction& CaughtSignal::next_action(std::size_t layer) const noexcept {
  return layers_[layer].is_spent.load() ? kDefaultAction : layers_[layer].earlier;
}

bool CaughtSignal::pass_on(const Delivery& delivery, std::size_t layer) noexcept {
  const int signal = delivery.signal;
  passed_on_.store(stamped(0));
  if (has_handler(layers_[layer].earlier) && !delivery.is_direct) {
    const bool is_one_shot =
        (static_cast<unsigned>(layers_[layer].earlier.sa_flags) & SA_RESETHAND) != 0;
    if (!is_one_shot || !layers_[layer].is_spent.exchange(true)) return false;
  }
  const struct sigaction& next = next_action(layer);
  if (is_fatal(delivery, next)) {
    set_disposition(signal, SIG_DFL);
    // The first process dies only of a fault that comes again, and these two lie behind the thread.
    if (os::process_id() == 1 && (signal == SIGTRAP || signal == SIGSYS)) __builtin_trap();
    // No other signal may come first, and the mask may be one that sigsuspend has replaced.
    if (delivery.is_direct) set_interrupted_mask(*delivery.context, ~signal_bit(signal));
  } else if (!delivery.is_direct || action_of(signal).sa_sigaction == delivery.entry) {
    // Otherwise another thread has put it back, and the handler may have removed itself since.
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
