#include "tools/agent/signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <iterator>
#include <utility>

#include "tools/agent/agent.h"
#include "tools/agent/libc.h"
#include "tools/agent/memory.h"
#include "tools/agent/message.h"
#include "tools/agent/sample.h"
#include "tools/agent/threads.h"
#include "tools/agent/timers.h"

namespace sigwalk::tool {
namespace {

constexpr Mask bit(int signal) { return signal != 0 ? Mask{1} << (signal - 1) : 0; }

constexpr Mask kWitness = bit(SIGSTKFLT);
constexpr Mask kBoth = bit(SIGURG) | bit(SIGWINCH);

Mask mask_of(const sigset_t& set) {
  Mask mask = 0;
  std::memcpy(&mask, &set, sizeof mask);
  return mask;
}

void assign(sigset_t& set, Mask mask) { std::memcpy(&set, &mask, sizeof mask); }

// A program that names both of our signals in one call is blocking a whole class of them, as
// libraries do around a critical section.
Mask with_witness(Mask mask) { return (mask & kBoth) == kBoth ? mask | kWitness : mask; }

bool singles_out(Mask mask, int signal) {
  return ((mask & bit(signal)) != 0) != ((mask & kWitness) != 0);
}

bool has_handler(const Action& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

// The action that the program believes a borrowed signal to have. A handler on another thread may
// be reading one version while the next is written; storing `current` releases that to it.
struct Loan {
  [[nodiscard]] Action action() const { return versions[current]; }
  void set_action(const Action& action) {
    const std::size_t next = ++writes % std::size(versions);
    versions[next] = action;
    current = next;
  }

  std::atomic<bool> is_taken{false};
  std::atomic<std::size_t> writes{0};
  std::atomic<std::size_t> current{0};
  Action versions[4] = {};
};
Loan loans[2];

Loan& loan_of(int signal) { return loans[signal == SIGURG ? 0 : 1]; }

bool is_borrowed(int signal) {
  return (signal == SIGURG || signal == SIGWINCH) && loan_of(signal).is_taken;
}

// What the agent has added to each action's mask. They order nothing.
std::atomic<Mask> added_masks[NSIG];

// The signal that this thread's mask leaves open for the agent.
SIGWALK_AGENT_PER_THREAD int open_signal = 0;

// An alternate stack is sized for one handler, so a sample must not come on top of that.
Mask shield_of(const Action& action) {
  const int signal = agent.signal;
  const bool needs_it = signal != 0 && has_handler(action) && (action.sa_flags & SA_ONSTACK) != 0;
  return needs_it ? (bit(signal) | kWitness) & ~mask_of(action.sa_mask) : 0;
}

bool is_sampling_signal(const siginfo_t& info) {
  return (info.si_code == SI_TIMER && info.si_value.sival_int == kTimerMark) ||
         (info.si_code == POLL_IN && info.si_fd == agent.event_descriptor);
}

// The kernel lets only the main thread queue a signal for the process in another's name.
void queue_again(siginfo_t& info) {
  const pid_t pid = getpid();
  if (info.si_code == SI_TKILL) {
    libc.syscall(SYS_rt_tgsigqueueinfo, pid, libc.syscall(SYS_gettid), info.si_signo, &info);
  } else if (libc.syscall(SYS_rt_sigqueueinfo, pid, info.si_signo, &info) != 0) {
    kill(pid, info.si_signo);
  }
}

void on_signal(int signal, siginfo_t* info, void* context);

// Sampling signals interrupt no system call, so SA_RESTART is the program's choice. So is the
// stack, once no samples come by this signal.
void install_handler(int signal, bool carries_samples) {
  const Action programs = loan_of(signal).action();
  Action action{};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  if (has_handler(programs)) {
    action.sa_flags &= programs.sa_flags | SA_SIGINFO | (carries_samples ? SA_ONSTACK : 0);
  }
  assign(action.sa_mask, kAllSignals);
  libc.sigaction(signal, &action, nullptr);
}

void borrow(int signal) {
  Action action{};
  libc.sigaction(signal, nullptr, &action);
  if (loan_of(signal).is_taken) return;
  assign(action.sa_mask, mask_of(action.sa_mask) & ~added_masks[signal].exchange(0));
  loan_of(signal).set_action(action);
  install_handler(signal, true);
  loan_of(signal).is_taken = true;
}

void shield_existing_handlers() {
  for (int signal = 1; signal < NSIG; ++signal) {
    Action action{};
    const Mask shield = libc.sigaction(signal, nullptr, &action) == 0 ? shield_of(action) : 0;
    if (shield == 0) continue;
    assign(action.sa_mask, mask_of(action.sa_mask) | shield);
    added_masks[signal] |= shield;
    libc.sigaction(signal, &action, nullptr);
  }
}

// In a Visit. The handler stays on SIGURG, since other threads may still have that open.
void yield_to_program(int signal) {
  if (signal == SIGWINCH) return stand_aside(Reason::both_signals);
  borrow(SIGWINCH);
  if (!agent.signal.compare_exchange_strong(signal, SIGWINCH)) return;
  shield_existing_handlers();
  silence(SIGURG, Reason::none);
  set_timer(1);
}

// Does what the kernel would have done without the agent.
[[gnu::noinline]] void pass_on(int signal, siginfo_t& info, ucontext_t& context) {
  const Mask mask = mask_of(context.uc_sigmask);
  const Action action = loan_of(signal).action();
  // The program may believe the signal blocked, or its handler may need the thread's own stack.
  const bool is_misplaced =
      (mask & kWitness) != 0 || (has_handler(action) && (action.sa_flags & SA_ONSTACK) == 0);
  const int saved_errno = errno;
  bool has_yielded = false;
  if (const Visit visit(Visit::From::handler); visit && is_misplaced && signal == agent.signal) {
    yield_to_program(signal);
    has_yielded = true;
  }
  const Mask corrected = up_to_date(mask);
  assign(context.uc_sigmask, corrected);
  if (has_yielded || (corrected & ~mask & bit(signal)) != 0) {
    queue_again(info);
    errno = saved_errno;
    return;
  }
  if (!has_handler(action)) return;
  if ((static_cast<unsigned>(action.sa_flags) & SA_RESETHAND) != 0) loan_of(signal).set_action({});
  const Mask itself = (action.sa_flags & SA_NODEFER) != 0 ? 0 : bit(signal);
  exchange_mask(corrected | mask_of(action.sa_mask) | itself | shield_of(action));
  action.sa_sigaction(signal, &info, &context);  // The kernel passes all three to either kind.
}

void on_signal(int signal, siginfo_t* info, void* context) {
  auto& interrupted = *static_cast<ucontext_t*>(context);
  if (!is_sampling_signal(*info)) return pass_on(signal, *info, interrupted);
  const Visit visit(Visit::From::handler);
  if (!visit) return;
  // While the perf event fires, the timer is put off for ever, and costs no signals.
  if (info->si_code != SI_TIMER) set_timer(2);
  take_sample(interrupted);
}

int set_mask(Next<SetMask>& next, int how, const sigset_t* wanted, sigset_t* before) {
  Mask mask = wanted != nullptr ? with_witness(mask_of(*wanted)) : 0;
  const bool names_ours = (mask & bit(agent.signal)) != 0;
  if (wanted != nullptr && how == (names_ours ? SIG_UNBLOCK : SIG_SETMASK)) lower_shield();
  int signal = agent.signal;
  for (; signal != 0 && singles_out(mask, signal); signal = agent.signal) {
    const Visit visit;
    if (!visit) return next(how, wanted, before);
    yield_to_program(signal);
  }
  if (open_signal != signal) exchange_mask(up_to_date(exchange_mask(kAllSignals)));
  sigset_t spared{};
  if (wanted != nullptr) {
    if (how != SIG_UNBLOCK && !is_on_programs_alternate_stack()) mask &= ~bit(signal);
    assign(spared, mask);
    wanted = &spared;
  }
  const int result = next(how, wanted, before);
  if (result == 0 && before != nullptr && (mask_of(*before) & kWitness) != 0) {
    assign(*before, mask_of(*before) | bit(signal));
  }
  return result;
}

bool set_borrowed_action(int signal, const Action* wanted, Action* before) {
  if (!is_borrowed(signal)) return false;
  const Visit visit;
  if (!visit) return false;
  // Two signals of one number merge if both are sent to a thread, and Go preempts with SIGURG.
  if (wanted != nullptr && has_handler(*wanted) && signal == SIGURG) yield_to_program(signal);
  const Action old = loan_of(signal).action();
  if (wanted != nullptr) {
    loan_of(signal).set_action(*wanted);
    install_handler(signal, signal == agent.signal);
  }
  if (before != nullptr) *before = old;
  return true;
}

// libc's own calls to sigaction pass the hook by.
sighandler_t set_handler(Next<SetHandler>& next, int signal, sighandler_t handler, unsigned flags) {
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(flags);
  if (set_borrowed_action(signal, &action, &action)) return action.sa_handler;
  action.sa_handler = next(signal, handler);
  return action.sa_sigaction == on_signal ? loan_of(signal).action().sa_handler : action.sa_handler;
}

}  // namespace

Mask exchange_mask(Mask mask) {
  Mask before = 0;
  libc.syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &before, sizeof mask);
  return before;
}

Mask up_to_date(Mask mask) {
  const int signal = agent.signal;
  const int earlier = std::exchange(open_signal, signal);
  if ((mask & kWitness) == 0) return mask;
  if (earlier != 0 && earlier != signal) {
    // The witness stood for the earlier signal, and now stands for this one.
    mask |= bit(earlier);
    if (signal != 0 && (mask & bit(signal)) == 0) return mask & ~kWitness;
    discard_next_sample();
  }
  return is_on_programs_alternate_stack() ? mask : mask & ~bit(signal);
}

void lower_shield() {
  constexpr std::size_t kAmpleRoom = 32 << 10;
  const std::size_t room = room_on_alternate_stack();
  if (room == 0 || !agent.has_memory || is_unknown_copy()) return;
  const Mask shield = bit(agent.signal) | kWitness;
  // This also waits for another thread that has begun it, and so until no sample is pending.
  if (room < kAmpleRoom) withdraw(Reason::alternate_stack);
  Mask mask = exchange_mask(kAllSignals);
  // Where it is the program that has blocked the witness, it has blocked both signals.
  if ((mask & kWitness) != 0) mask &= ~((mask & kBoth) == kBoth ? bit(agent.signal) : shield);
  exchange_mask(mask);
}

bool take_a_signal() {
  Mask mask = 0;
  libc.syscall(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  Action urgent{};
  libc.sigaction(SIGURG, nullptr, &urgent);
  // The witness may be blocked alone, since the last program's agent has left its signal open.
  const auto is_named = [&](int signal) {
    return (mask & (bit(signal) | kWitness)) == bit(signal);
  };
  open_signal = has_handler(urgent) || is_named(SIGURG) ? SIGWINCH : SIGURG;
  if (is_named(open_signal)) return false;
  borrow(open_signal);
  agent.signal = open_signal;
  shield_existing_handlers();
  return true;
}

void silence(int signal, Reason reason) {
  delete_all_timers();
  Message(Subject::signal_changed, reason).ask();
  // A last one may be pending, and the program may be about to read it from a signalfd.
  const Mask set = bit(signal);
  const timespec no_wait{};
  for (siginfo_t info; libc.syscall(SYS_rt_sigtimedwait, &set, &info, &no_wait, sizeof set) > 0;) {
    if (!is_sampling_signal(info)) return queue_again(info);
  }
}

void stop_sharing_signals() {
  for (const int signal : {SIGURG, SIGWINCH}) {
    if (loan_of(signal).is_taken) install_handler(signal, false);
  }
}

void give_signals_back() {
  for (const int signal : {SIGURG, SIGWINCH}) {
    // The program may have replaced our handler since the agent stood aside.
    Action action{};
    if (loan_of(signal).is_taken.exchange(false) && libc.sigaction(signal, nullptr, &action) == 0 &&
        action.sa_sigaction == on_signal) {
      action = loan_of(signal).action();
      libc.sigaction(signal, &action, nullptr);
    }
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" {

int pthread_sigmask(int how, const sigset_t* wanted, sigset_t* before) noexcept {
  return set_mask(libc.pthread_sigmask, how, wanted, before);
}

int sigprocmask(int how, const sigset_t* wanted, sigset_t* before) noexcept {
  return set_mask(libc.sigprocmask, how, wanted, before);
}

int sigaction(int signal, const Action* wanted, Action* before) noexcept {
  if (set_borrowed_action(signal, wanted, before)) return 0;
  const Mask shield = wanted != nullptr ? shield_of(*wanted) : 0;
  Action shielded;
  if (shield != 0) {
    shielded = *wanted;
    assign(shielded.sa_mask, mask_of(shielded.sa_mask) | shield);
    wanted = &shielded;
  }
  if (libc.sigaction(signal, wanted, before) != 0) return -1;
  const Mask added =
      wanted != nullptr ? added_masks[signal].exchange(shield) : +added_masks[signal];
  if (before == nullptr) return 0;
  assign(before->sa_mask, mask_of(before->sa_mask) & ~added);
  if (before->sa_sigaction == on_signal) *before = loan_of(signal).action();
  return 0;
}

sighandler_t signal(int signal, sighandler_t handler) noexcept {
  return set_handler(libc.signal, signal, handler, SA_RESTART);
}

// What `signal` means in strict ISO C.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
sighandler_t __sysv_signal(int signal, sighandler_t handler) noexcept {
  return set_handler(libc.sysv_signal, signal, handler, SA_RESETHAND | SA_NODEFER);
}

sighandler_t sigset(int signal, sighandler_t handler) noexcept {
  const bool holds = handler == SIG_HOLD;
  Action action{};
  action.sa_handler = handler;
  sigset_t set{};
  if (sigaddset(&set, signal) != 0 || sigaction(signal, holds ? nullptr : &action, &action) != 0 ||
      sigprocmask(holds ? SIG_BLOCK : SIG_UNBLOCK, &set, &set) != 0) {
    return SIG_ERR;
  }
  return (mask_of(set) & bit(signal)) != 0 ? SIG_HOLD : action.sa_handler;
}

[[gnu::alias("signal")]] sighandler_t bsd_signal(int, sighandler_t) noexcept;
[[gnu::alias("signal")]] sighandler_t ssignal(int, sighandler_t) noexcept;
[[gnu::alias("__sysv_signal")]] sighandler_t sysv_signal(int, sighandler_t) noexcept;

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace sigwalk::tool
