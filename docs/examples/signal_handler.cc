// Takes a stack trace in a signal handler, and prints it afterwards.

#include <execinfo.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include <sigwalk/sigwalk.h>

void* pcs[64];
std::atomic<std::size_t> depth{0};  // Publishes pcs from the handler to the code it interrupts.

void on_sample(int, siginfo_t*, void* context) {
  depth = sigwalk::unwind(*static_cast<ucontext_t*>(context), pcs, 64).depth;
}

[[gnu::noinline]] void work(int levels) {
  if (levels > 0) work(levels - 1);
  while (depth == 0) continue;
}

int main() {
  struct sigaction action {};
  action.sa_sigaction = on_sample;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGPROF, &action, nullptr);
  const itimerval once{{0, 0}, {0, 20'000}};
  setitimer(ITIMER_PROF, &once, nullptr);

  work(3);
  backtrace_symbols_fd(pcs, static_cast<int>(depth), STDOUT_FILENO);
  return depth >= 4 ? 0 : 1;
}
