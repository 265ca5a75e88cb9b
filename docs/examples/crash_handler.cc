// A crash handler that writes a trace, and then lets the signal end the process.
//
//   crash_handler null|abort|overflow 2>&1 | llvm-symbolizer
//
// With no argument it crashes in all three ways, each in a child.

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <sigwalk/crash_report.h>

namespace {

void on_crash(int signal, siginfo_t*, void* context) {
  sigwalk::write_trace(STDERR_FILENO, *static_cast<ucontext_t*>(context), 16);
  std::raise(signal);  // SA_RESETHAND has put the default action back.
}

bool install_crash_handler() {
  // After an overflow the handler needs another stack. Each thread needs its own.
  static char memory[64 << 10];
  stack_t stack{};
  stack.ss_sp = memory;
  stack.ss_size = sizeof memory;
  if (sigaltstack(&stack, nullptr) != 0) return false;

  struct sigaction action {};
  action.sa_sigaction = on_crash;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT})
    sigaction(signal, &action, nullptr);
  return true;
}

volatile int* volatile nowhere = nullptr;

[[gnu::noinline]] void store_through_null() { *nowhere = 1; }

[[gnu::noinline]] void recurse(int depth) {
  volatile int frame[256];
  frame[0] = depth;
  if (depth < 1'000'000) recurse(depth + 1);
  frame[1] = frame[0];
}

void crash(std::string_view how) {
  if (how == "null") store_through_null();
  if (how == "abort") std::abort();
  if (how == "overflow") recurse(0);
}

// Whether a child that crashes so writes a report and dies of `signal`.
bool child_reports(const char* how, int signal) {
  int ends[2];
  if (pipe(ends) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    dup2(ends[1], STDERR_FILENO);
    crash(how);
    _exit(0);
  }
  close(ends[1]);
  int status = 0;
  char report[16 << 10] = {};
  const bool has_report =
      waitpid(child, &status, 0) == child && read(ends[0], report, sizeof report - 1) > 0;
  close(ends[0]);
  std::printf("%s:\n%s\n", how, report);
  const char* const ending = how == std::string_view("overflow") ? "stop=buffer_full" : "stop=root";
  return has_report && std::string_view(report).find(ending) != std::string_view::npos &&
         WIFSIGNALED(status) && WTERMSIG(status) == signal;
}

}  // namespace

int main(int argc, char** argv) {
  if (!install_crash_handler()) return 1;
  if (argc > 1) {
    crash(argv[1]);
    std::fputs("usage: crash_handler [null|abort|overflow]\n", stderr);
    return 2;
  }
  const bool all_reported = child_reports("null", SIGSEGV) && child_reports("abort", SIGABRT) &&
                            child_reports("overflow", SIGSEGV);
  return all_reported ? 0 : 1;
}
