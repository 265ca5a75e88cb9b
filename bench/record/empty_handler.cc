// Preloaded, it has each thread signalled as the Sampler would at 1 kHz, and does nothing
// more. That is the least that a profiler which works by signals can cost.

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <memory>

#include "lib/sampler/signal_sources.h"

namespace {

void signal_this_thread() {
  sigwalk::PerfEvent every_millisecond;
  every_millisecond.period = 1'000'000;
  sigwalk::internal::PerfSource source;
  if (source.open(every_millisecond, gettid(), SIGURG)) std::abort();
  source.set_enabled(true);
  sigset_t ours;
  sigemptyset(&ours);
  sigaddset(&ours, SIGURG);
  pthread_sigmask(SIG_UNBLOCK, &ours, nullptr);
}

[[gnu::constructor]] void start() {
  struct sigaction action {};
  action.sa_sigaction = [](int, siginfo_t*, void*) {};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGURG, &action, nullptr);
  signal_this_thread();
}

struct Work {
  void* (*routine)(void*);
  void* argument;
};

void* run_signalled(void* owned) {
  const std::unique_ptr<Work> work(static_cast<Work*>(owned));
  signal_this_thread();
  return work->routine(work->argument);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved.
extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                              void* (*routine)(void*), void* argument) noexcept {
  auto* const create = reinterpret_cast<decltype(pthread_create)*>(dlsym(RTLD_NEXT, __func__));
  auto* const work = new (std::nothrow) Work{routine, argument};
  if (work == nullptr || create(thread, attributes, run_signalled, work) != 0) std::abort();
  return 0;
}
