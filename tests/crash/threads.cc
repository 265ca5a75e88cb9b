// Deaths among other threads, and traces of all threads in a process that goes on.

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <thread>

#include <sigwalk/crash_handler.h>
#include <sigwalk/sampler.h>

#include "tests/crash/victim.h"

namespace victim {

[[gnu::noinline]] void spin_forever() {
  for (;;) asm volatile("");
}

std::atomic<bool> is_stack_full{false};

DEATH(among_threads) {
  for (int i = 0; i < 20; ++i) start_thread("worker", sleep_forever);
  start_thread("x\"\n  #0 forged", [] { usleep(1'000'000'000); });
  start_thread("busy", spin_forever, true);
  store_through_null();
}

void two_at_once() {
  static std::atomic<int> ready{0};
  const auto die = [] {
    for (++ready; ready < 2;) continue;
    store_through_null();
  };
  start_thread("second", die, true);
  die();
}
const Death death_of_two("two_at_once", two_at_once);

DEATH(beside_blockers) {
  block_all_signals();
  start_thread("deaf", sleep_forever);
  start_thread("deaf and busy", spin_forever, true);
  __builtin_abort();  // It unblocks its signal.
}

// The report waits for a thread that never stops, and meanwhile another calls exit().
DEATH(beside_exit) {
  block_all_signals();
  start_thread("deaf and busy", spin_forever, true);
  start_thread("leaver", exit_once_a_report_begins);
  std::abort();
}

// The kernel's frame for a signal would not fit.
DEATH(beside_a_full_stack) {
  start_thread("full", [] {
    pthread_attr_t attributes;
    void* low = nullptr;
    std::size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    usleep(1);  // Binding it takes more stack than will be left.
    const auto room = static_cast<char*>(__builtin_frame_address(0)) - static_cast<char*>(low);
    *static_cast<volatile char*>(alloca(static_cast<std::size_t>(room) - 700)) = 0;
    is_stack_full = true;
    for (;;) usleep(1'000'000'000);
  });
  while (!is_stack_full) usleep(100);
  usleep(100'000);
  std::abort();
}

DEATH(after_main_thread) {
  start_thread("last", [] {
    while (access("/proc/self/exe", F_OK) == 0) usleep(100);
    store_through_null();
  });
  pthread_exit(nullptr);
}

DEATH(beside_sampler) {
  static sigwalk::Sampler sampler;
  sigwalk::SamplerOptions options;
  options.period = std::chrono::microseconds(200);
  options.signal = SIGURG;
  start_thread("busy", spin_forever, true);
  if (sampler.start(options)) return;
  while (sampler.stats().samples < 20) continue;
  store_through_null();
}

DEATH(own_sigquit) {
  static std::atomic<bool> is_whole{false};
  for (int i = 0; i < 3; ++i) start_thread("worker", sleep_forever);
  std::signal(SIGQUIT, [](int) { is_whole = sigwalk::write_all_traces(); });  // NOLINT
  raise(SIGQUIT);
  if (is_whole && std::signal(SIGURG, SIG_DFL) == SIG_DFL) say("went on");
}

// No thread that collects signals may be given one of ours.
DEATH(own_signal_readers) {
  static sigset_t all;
  sigfillset(&all);
  block_all_signals();
  start_thread("sigwait", [] { _exit(sigwaitinfo(&all, nullptr)); });
  start_thread("signalfd", [] {
    signalfd_siginfo info{};
    _exit(static_cast<int>(read(signalfd(-1, &all, 0), &info, sizeof info)));
  });
  if (sigwalk::write_all_traces() && usleep(50'000) == 0) say("went on");
}

DEATH(own_failed_write) {
  errno = EDOM;
  if (!sigwalk::write_all_traces() && errno == EDOM) say("went on");
}

// With a real-time signal borrowed, one that came late would kill.
DEATH(own_many_reports) {
  std::signal(SIGURG, SIG_IGN);
  const int sink = open("/dev/null", O_WRONLY);
  const auto churn = [] {
    for (;;) std::thread([] {}).join();
  };
  start_thread("churn", churn, true);
  std::atomic<int> whole{0};
  const auto report = [&] {
    for (int i = 0; i < 30; ++i) whole += sigwalk::write_all_traces(sink) ? 1 : 0;
  };
  std::thread other(report);
  for (int i = 0; i < 10; ++i) {
    if (fork() == 0) _exit(sigwalk::write_all_traces(sink) ? 0 : 1);
    int status = 1;
    if (wait(&status) < 0 || status != 0) _exit(1);
  }
  report();
  other.join();
  say(std::to_string(whole));
  _exit(0);
}

// The descriptor polls as writable, and then the write waits for a supervisor that never answers.
DEATH(own_blocking_write) {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog filter{std::size(steps), steps};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &filter) < 0)
    _exit(77);
  sigwalk::install_crash_handler();
  store_through_null();
}

}  // namespace victim
