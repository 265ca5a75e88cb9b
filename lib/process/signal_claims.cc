#include "lib/process/signal_claims.h"

#include <atomic>
#include <cstring>

#include "lib/errors.h"
#include "lib/os/signals.h"
#include "lib/process/life_cycle.h"

namespace sigwalk::internal {
namespace {

struct Seat {
  std::atomic<LifeCycle*> claimant{nullptr};  // Releases it to handlers on any thread.
  bool shuns_alternate_stack = false;
};

struct Claim {
  Seat seats[2];
  struct sigaction before {};

  // A handler of the host's that has replaced ours, whether it blocks less than ours does, and
  // whether a signal has come through it. Our handler uses them, on any thread. They publish
  // nothing.
  std::atomic<sighandler_t> hosts_handler{nullptr};
  std::atomic<bool> lacks_our_mask{false};
  std::atomic<bool> has_arrived{false};
  bool is_given_up = false;
};

Claim claims[kLastSignal + 1];

void dispatch(int signal, siginfo_t* info, void* context) {
  // A handler of the host's that passes signals on may have neither of these to pass.
  if (info == nullptr || context == nullptr) return;
  Claim& claim = claims[signal];
  if (claim.hosts_handler != nullptr && !claim.has_arrived) claim.has_arrived = true;
  const bool must_block = claim.lacks_our_mask;
  const std::uint64_t mask = must_block ? block_signals_for_visit() : 0;
  for (const Seat& seat : claim.seats) {
    LifeCycle* const claimant = seat.claimant.load();
    if (claimant != nullptr) claimant->deliver(*info, *static_cast<ucontext_t*>(context));
  }
  if (must_block) unblock_signals_after_visit(mask);
}

// Makes the signal's action what its claimants need.
int update_action(int signal) {
  const auto& [first, second] = claims[signal].seats;
  if (first.claimant == nullptr && second.claimant == nullptr) {
    discard_pending(signal);
    return sigaction(signal, &claims[signal].before, nullptr);
  }
  struct sigaction action = action_for(dispatch, ~kFaultSignals);
  if (first.shuns_alternate_stack || second.shuns_alternate_stack) action.sa_flags &= ~SA_ONSTACK;
  return sigaction(signal, &action, nullptr);
}

// The kernel's frame takes up to 4 KiB with AVX-512, and 8 KiB is the customary least size.
bool has_tiny_alternate_stack() {
  stack_t stack{};
  return sigaltstack(nullptr, &stack) == 0 && stack.ss_size != 0 && stack.ss_size < 8192;
}

Seat& seat_of(const SignalUse& use) { return claims[use.signal].seats[static_cast<int>(use.role)]; }

}  // namespace

std::error_code check_signal_use(const SignalUse& use) {
  struct sigaction action {};
  if ((signal_bit(use.signal) & ~kFaultSignals & ~kJobControlSignals) == 0 ||
      sigaction(use.signal, nullptr, &action) != 0) {
    return make_error(Error::bad_signal);
  }
  const bool is_stack =
      HandlerStack::automatic <= use.stack && use.stack <= HandlerStack::interrupted;
  return is_stack ? std::error_code() : make_error(Error::bad_stack);
}

std::error_code claim_signal(const SignalUse& use, LifeCycle& claimant) {
  if (!use.needs_handler) return {};
  const auto lock = lock_actions();
  Seat& seat = seat_of(use);
  const struct sigaction present = action_of(use.signal);
  if (seat.claimant != nullptr || (has_handler(present) && present.sa_sigaction != dispatch)) {
    return make_error(Error::signal_taken);
  }
  if (!has_handler(present)) claims[use.signal].before = present;
  claims[use.signal].hosts_handler = nullptr;
  claims[use.signal].lacks_our_mask = false;
  // A signal whose frame does not fit kills. This thread's stack is the only one that we can see.
  seat.shuns_alternate_stack = use.stack == HandlerStack::interrupted ||
                               (use.stack == HandlerStack::automatic && has_tiny_alternate_stack());
  seat.claimant = &claimant;
  return update_action(use.signal) == 0 ? std::error_code() : last_system_error();
}

void release_signal(const SignalUse& use, const LifeCycle& claimant) {
  const auto lock = lock_actions();
  Seat& seat = seat_of(use);
  if (seat.claimant != &claimant) return;
  seat.claimant = nullptr;
  seat.shuns_alternate_stack = false;
  if (action_of(use.signal).sa_sigaction == dispatch) update_action(use.signal);
}

bool signal_reaches_us(int signal, Callback<bool()> is_overdue) {
  const struct sigaction present = action_of(signal);
  if (!has_handler(present)) return false;
  Claim& claim = claims[signal];
  const sighandler_t hosts = present.sa_sigaction != dispatch ? present.sa_handler : nullptr;
  // The kernel drops the two signals that cannot be blocked.
  std::uint64_t mask = 0;
  std::memcpy(&mask, &present.sa_mask, sizeof mask);
  claim.lacks_our_mask =
      hosts != nullptr && ~(mask | kFaultSignals | signal_bit(SIGKILL) | signal_bit(SIGSTOP)) != 0;
  if (hosts != claim.hosts_handler) {
    claim.is_given_up = false;
    claim.has_arrived = false;
    claim.hosts_handler = hosts;
    return true;
  }
  if (hosts == nullptr || claim.has_arrived) return true;
  claim.is_given_up = claim.is_given_up || is_overdue();
  return !claim.is_given_up;
}

}  // namespace sigwalk::internal
