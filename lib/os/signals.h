// Signals and their actions. All of it is async-signal-safe.

#ifndef SIGWALK_LIB_OS_SIGNALS_H_
#define SIGWALK_LIB_OS_SIGNALS_H_

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <ctime>

#include "sigwalk/internal/signals/signal_mask.h"

namespace sigwalk::internal {

inline constexpr std::uint64_t kAllSignals = ~std::uint64_t{0};

// A fault whose signal is blocked kills the process, so code that may fault never blocks these.
inline constexpr std::uint64_t kFaultSignals = signal_bit(SIGSEGV) | signal_bit(SIGBUS) |
                                               signal_bit(SIGILL) | signal_bit(SIGFPE) |
                                               signal_bit(SIGTRAP) | signal_bit(SIGSYS);

// Sending or ignoring these acts on the process or its children, whatever the handler does.
inline constexpr std::uint64_t kJobControlSignals =
    signal_bit(SIGKILL) | signal_bit(SIGSTOP) | signal_bit(SIGCONT) | signal_bit(SIGTSTP) |
    signal_bit(SIGTTIN) | signal_bit(SIGTTOU) | signal_bit(SIGCHLD);

// Whether an instruction of the thread's own raised it.
inline bool is_fault(const siginfo_t& info) noexcept {
  return info.si_code > 0 && (signal_bit(info.si_signo) & kFaultSignals) != 0;
}

using SignalHandler = void (*)(int, siginfo_t*, void*);

inline struct sigaction action_of(int signal) noexcept {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action;
}

inline bool has_handler(const struct sigaction& action) noexcept {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

inline void call_handler(const struct sigaction& action, int signal, siginfo_t* info,
                         void* context) {
  if ((action.sa_flags & SA_SIGINFO) != 0) return action.sa_sigaction(signal, info, context);
  action.sa_handler(signal);
}

// sigfillset would leave out the signal of pthread_cancel, which unwinds from where it lands.
inline struct sigaction action_for(SignalHandler handler, std::uint64_t blocked) noexcept {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  std::memcpy(&action.sa_mask, &blocked, sizeof blocked);
  return action;
}

inline void set_disposition(int signal, sighandler_t disposition) noexcept {
  struct sigaction action {};
  action.sa_handler = disposition;
  sigaction(signal, &action, nullptr);
}

// Ignoring a signal discards it in every thread, even where it is blocked. It is left ignored.
inline void discard_pending(int signal) noexcept { set_disposition(signal, SIG_IGN); }

// Of those that the calling thread blocks.
inline std::uint64_t pending_signals() noexcept {
  std::uint64_t pending = 0;
  arch::system_call(SYS_rt_sigpending, address_of(&pending), sizeof pending);
  return pending;
}

// Returns the bytes written or -errno. A failed write raises SIGPIPE or SIGXFSZ, which would kill
// the process. The caller blocks both, and this takes the signal back.
inline long write_without_signal(int descriptor, const char* data, std::size_t size) {
  const std::uint64_t before = pending_signals();
  const long result =
      arch::system_call(SYS_write, static_cast<Address>(descriptor), address_of(data), size);
  // A pipe's reader may leave halfway through, and the write then only comes back short.
  const bool is_short = result >= 0 && static_cast<std::size_t>(result) < size;
  if (result == -EPIPE || result == -EFBIG || is_short) {
    const std::uint64_t raised = signal_bit(result == -EFBIG ? SIGXFSZ : SIGPIPE) & ~before;
    const timespec no_wait{};
    arch::system_call(SYS_rt_sigtimedwait, address_of(&raised), 0, address_of(&no_wait),
                      sizeof raised);
  }
  return result;
}

// Returns 0 or -errno.
inline long send_signal(long tid, int signal) noexcept {
  return arch::system_call(SYS_tgkill, static_cast<Address>(arch::system_call(SYS_getpid)),
                           static_cast<Address>(tid), static_cast<Address>(signal));
}

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_SIGNALS_H_
