#include "bench/harness/system_call_counter.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "bench/harness/rounds.h"

namespace sigwalk::bench {

SystemCallCounter::SystemCallCounter() : child_(fork()) {}

void SystemCallCounter::start() {
  if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(1);
  kill(getpid(), SIGSTOP);  // raise() may make further calls after the signal.
}

void SystemCallCounter::finish() { _exit(0); }

std::optional<std::size_t> SystemCallCounter::wait() const {
  int status = 0;
  const auto stopped_by = [&](int signal) {
    return waitpid(child_, &status, 0) == child_ && WIFSTOPPED(status) &&
           WSTOPSIG(status) == signal;
  };
  if (child_ < 0) return std::nullopt;
  std::size_t stops = 0;
  if (stopped_by(SIGSTOP)) {
    while (ptrace(PTRACE_SYSCALL, child_, nullptr, nullptr) == 0 && stopped_by(SIGTRAP)) ++stops;
  }
  if (WIFSTOPPED(status)) {
    kill(child_, SIGKILL);
    waitpid(child_, &status, 0);
  }
  // A call stops the child twice, and its exit once: proof that it was being watched.
  if (!WIFEXITED(status) || stops % 2 != 1) return std::nullopt;
  return stops / 2;
}

bool clock_makes_no_system_call() {
  static const bool makes_none = [] {
    const SystemCallCounter counter;
    if (counter.in_child()) {
      SystemCallCounter::start();
      now_ns();
      SystemCallCounter::finish();
    }
    return counter.wait() == 0U;
  }();
  return makes_none;
}

}  // namespace sigwalk::bench
