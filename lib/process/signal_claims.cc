#include "lib/process/signal_claims.h"

#include <pthread.h>

#include <atomic>
#include <cstring>

#include "lib/errors.h"
#include "lib/process/visit.h"

namespace sigwalk::internal {
namespace {

// Sending or ignoring these acts on the process or its children, whatever the handler does.
constexpr std::uint64_t kJobControlSignals =
    signal_bit(SIGKILL) | signal_bit(SIGSTOP) | signal_bit(SIGCONT) | signal_bit(SIGTSTP) |
    signal_bit(SIGTTIN) | signal_bit(SIGTTOU) | signal_bit(SIGCHLD);

struct Seat {
  std::atomic<Claimant*> claimant{nullptr};  // Releases it to handlers on any thread.
  bool shuns_alternate_stack = false;
};

struct Claim {
  Seat seats[2];
  struct sigaction before {};

  // The thread that is trying a handler of the host's; its own handler makes this kPassedOn.
  // Taking and clearing it give one thread at a time the next two.
  std::atomic<Address> tester{0};
  sighandler_t tried_handler = nullptr;
  bool is_passed_on = false;
};

constexpr Address kPassedOn = 1;

Claim claims[kLastSignal + 1];

void dispatch(int signal, siginfo_t* info, void* context) {
  Claim& claim = claims[signal];
  if (claim.tester.load() == arch::thread_pointer()) claim.tester.store(kPassedOn);
  // A handler of the host's that passes signals on may have neither of these to pass.
  if (info == nullptr || context == nullptr) return;
  for (const Seat& seat : claim.seats) {
    Claimant* const claimant = seat.claimant.load();
    if (claimant != nullptr) claimant->deliver(*info, *static_cast<ucontext_t*>(context));
  }
}

struct sigaction action_of(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action;
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// Makes the signal's action what its claimants need.
int update_action(int signal) {
  const auto& [first, second] = claims[signal].seats;
  struct sigaction action {};
  if (first.claimant == nullptr && second.claimant == nullptr) {
    // Ignoring a signal discards it in every thread, even where it is blocked.
    action.sa_handler = SIG_IGN;
    sigaction(signal, &action, nullptr);
    return sigaction(signal, &claims[signal].before, nullptr);
  }
  action.sa_sigaction = dispatch;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  if (!first.shuns_alternate_stack && !second.shuns_alternate_stack) action.sa_flags |= SA_ONSTACK;
  // sigfillset would leave out the signal of pthread_cancel, which unwinds from where it lands.
  constexpr std::uint64_t kBlocked = ~kFaultSignals;
  std::memcpy(&action.sa_mask, &kBlocked, sizeof kBlocked);
  return sigaction(signal, &action, nullptr);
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

std::error_code claim_signal(const SignalUse& use, Claimant& claimant) {
  if (!use.needs_handler) return {};
  Seat& seat = seat_of(use);
  const struct sigaction present = action_of(use.signal);
  if (seat.claimant != nullptr || (has_handler(present) && present.sa_sigaction != dispatch)) {
    return make_error(Error::signal_taken);
  }
  if (!has_handler(present)) claims[use.signal].before = present;
  seat.shuns_alternate_stack = use.stack == HandlerStack::interrupted;
  seat.claimant = &claimant;
  return update_action(use.signal) == 0 ? std::error_code() : last_system_error();
}

void release_signal(const SignalUse& use, const Claimant& claimant) {
  Seat& seat = seat_of(use);
  if (seat.claimant != &claimant) return;
  seat.claimant = nullptr;
  seat.shuns_alternate_stack = false;
  if (action_of(use.signal).sa_sigaction == dispatch) update_action(use.signal);
}

// Only a signal can tell whether a handler calls the one before it, so each is sent one.
bool signal_reaches_us(int signal) {
  const struct sigaction present = action_of(signal);
  if (present.sa_sigaction == dispatch) return true;
  if (!has_handler(present)) return false;
  Claim& claim = claims[signal];
  Address nobody = 0;
  if (!claim.tester.compare_exchange_strong(nobody, arch::thread_pointer())) return true;
  if (claim.tried_handler != present.sa_handler) {
    const std::uint64_t mask = change_mask(SIG_UNBLOCK, signal_bit(signal));
    pthread_kill(pthread_self(), signal);
    change_mask(SIG_SETMASK, mask);
    claim.tried_handler = present.sa_handler;
    claim.is_passed_on = claim.tester.load() == kPassedOn;
  }
  const bool is_passed_on = claim.is_passed_on;
  claim.tester.store(0);
  return is_passed_on;
}

}  // namespace sigwalk::internal
