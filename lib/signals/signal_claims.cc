#include "lib/signals/signal_claims.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <iterator>

#include "lib/signals/errors.h"
#include "lib/signals/waiting.h"

namespace sigwalk::internal {
namespace {

constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};

// Sending or ignoring these acts on the process or its children, whatever the handler does.
constexpr int kJobControl[] = {SIGKILL, SIGSTOP, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGCHLD};

struct Seat {
  // A handler counts itself in and then loads `client`; release_signal() clears
  // `client` and then loads the count. All sequentially consistent, so one sees the other.
  std::atomic<SignalClient*> client{nullptr};
  std::atomic<int> handlers_inside{0};
  bool is_taken = false;  // It stays so until those handlers have left.
};

struct Claim {
  Seat seats[2];
  struct sigaction before {};

  Seat& seat(Role role) { return seats[static_cast<int>(role)]; }
  [[nodiscard]] bool is_taken() const { return seats[0].is_taken || seats[1].is_taken; }
};

std::mutex library_mutex;
Claim claims[kLastSignal + 1];
pid_t claiming_process = 0;

void dispatch(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  for (Seat& seat : claims[signal].seats) {
    if (seat.client.load() == nullptr) continue;
    seat.handlers_inside.fetch_add(1);
    if (SignalClient* const client = seat.client.load()) {
      client->on_signal(*info, *static_cast<ucontext_t*>(context));
    }
    seat.handlers_inside.fetch_sub(1);
  }
  errno = saved_errno;
}

void review_parents_claims() {
  claiming_process = getpid();
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    for (const Role role : {Role::sampler, Role::handshake}) {
      Seat& seat = claims[signal].seat(role);
      SignalClient* const client = seat.client.load();
      seat.handlers_inside.store(0);
      if (seat.is_taken && (client == nullptr || !client->survives_fork()))
        drop_claim(signal, role);
    }
  }
}

void after_fork_in_child() {
  review_parents_claims();
  library_mutex.unlock();
}

}  // namespace

std::unique_lock<std::mutex> lock_library() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork([] { library_mutex.lock(); }, [] { library_mutex.unlock(); },
                   after_fork_in_child);
  });
  return std::unique_lock(library_mutex);
}

std::error_code check_signal(int signal) {
  const auto is_in = [&](const auto& signals) {
    return std::find(std::begin(signals), std::end(signals), signal) != std::end(signals);
  };
  struct sigaction action {};
  if (signal_bit(signal) == 0 || is_in(kFaults) || is_in(kJobControl) ||
      sigaction(signal, nullptr, &action) != 0) {
    return make_error(Error::bad_signal);
  }
  return {};
}

std::error_code claim_signal(int signal, Role role, SignalClient& client) {
  if (const std::error_code error = check_signal(signal)) return error;
  if (claiming_process != getpid()) review_parents_claims();  // _Fork runs no handlers.
  Claim& claim = claims[signal];
  struct sigaction present {};
  sigaction(signal, nullptr, &present);
  const bool is_ours = claim.is_taken() && present.sa_sigaction == dispatch;
  if (claim.seat(role).is_taken ||
      (!is_ours && present.sa_handler != SIG_DFL && present.sa_handler != SIG_IGN)) {
    return make_error(Error::signal_taken);
  }
  if (!is_ours) {
    // Not SA_ONSTACK: a collector that stops a thread there scans the wrong stack.
    struct sigaction action {};
    action.sa_sigaction = dispatch;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigfillset(&action.sa_mask);
    for (const int fault : kFaults) sigdelset(&action.sa_mask, fault);
    if (sigaction(signal, &action, &claim.before) != 0) return last_system_error();
  }
  claim.seat(role).is_taken = true;
  claim.seat(role).client.store(&client);
  return {};
}

bool release_signal(int signal, Role role) {
  Seat& seat = claims[signal].seat(role);
  seat.client.store(nullptr);
  const bool is_vacant = wait_until_none(seat.handlers_inside);
  const auto lock = lock_library();
  drop_claim(signal, role);
  return is_vacant;
}

void drop_claim(int signal, Role role) {
  Claim& claim = claims[signal];
  claim.seat(role).client.store(nullptr);
  claim.seat(role).is_taken = false;
  struct sigaction present {};
  sigaction(signal, nullptr, &present);
  if (claim.is_taken() || present.sa_sigaction != dispatch) return;
  // Ignoring a signal discards it in every thread, even where it is blocked.
  struct sigaction ignore {};
  ignore.sa_handler = SIG_IGN;
  sigaction(signal, &ignore, nullptr);
  sigaction(signal, &claim.before, nullptr);
}

}  // namespace sigwalk::internal
