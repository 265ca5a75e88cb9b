// Deaths in a process that has handlers of its own.

#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>

#include <sigwalk/crash_handler.h>

#include "tests/crash/victim.h"

namespace victim {

void handle(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction* old = nullptr) {
  struct sigaction action {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  sigaction(signal, &action, old);
}

DEATH(own_earlier_handler) {
  handle(SIGSEGV, [](int, siginfo_t* info, void*) {
    _exit(info->si_code == SEGV_MAPERR && info->si_addr == nowhere + 4 ? 42 : 1);
  });
  sigwalk::install_crash_handler();
  sigwalk::install_crash_handler();
  store_through_null();
}

DEATH(own_earlier_handler_recovers) {
  static sigjmp_buf back;
  static volatile int beats = 0;
  handle(SIGSEGV, [](int, siginfo_t*, void*) { siglongjmp(back, 1); });
  sigwalk::install_crash_handler();
  start_thread("heart", [] {
    while (usleep(100) < 1) beats = beats + 1;
  });
  if (sigsetjmp(back, 1) == 0) store_through_null();
  if (sigsetjmp(back, 1) == 0) store_through_null();
  for (const int before = beats; beats == before;) usleep(100);
  std::abort();
}

DEATH(own_earlier_handler_crashes) {
  handle(SIGABRT, [](int, siginfo_t*, void*) { store_through_null(); });
  sigwalk::install_crash_handler();
  std::abort();
}

DEATH(own_ignored) {
  std::signal(SIGSEGV, SIG_IGN);
  sigwalk::install_crash_handler();
  raise(SIGSEGV);
  say("lived");
  store_through_null();
}

// The handler is so slow that even the head start is over before it kills.
DEATH(own_earlier_handler_beside_a_sleeper) {
  handle(SIGSEGV, [](int signal, siginfo_t*, void*) {
    usleep(1'500'000);
    std::signal(signal, SIG_DFL);
  });
  sigwalk::install_crash_handler();
  start_thread("sleeper", [] {
    sleep(20);
    _exit(0);
  });
  store_through_null();
}

DEATH(own_earlier_handler_beside_exit) {
  handle(SIGSEGV, [](int signal, siginfo_t*, void*) {
    usleep(20'000);
    std::signal(signal, SIG_DFL);
  });
  sigwalk::install_crash_handler();
  start_thread("leaver", exit_once_a_report_begins);
  store_through_null();
}

DEATH(own_earlier_handler_interrupts_read) {
  handle(SIGALRM, [](int, siginfo_t*, void*) {});
  sigwalk::install_crash_handler({STDERR_FILENO, false, {SIGALRM}});
  int ends[2];
  char byte = 0;
  std::thread([reader = pthread_self(), tid = getpid()] {
    while (!is_asleep(tid)) usleep(100);
    pthread_kill(reader, SIGALRM);
  }).detach();
  if (pipe(ends) == 0 && read(ends[0], &byte, 1) < 0) say("interrupted");
}

DEATH(restored_by_signal) {
  std::signal(SIGABRT, std::signal(SIGABRT, SIG_IGN));
  kill(getpid(), SIGABRT);
}

DEATH(later_handler_without_arguments) {
  static void (*ours)(int);
  ours = std::signal(SIGSEGV, [](int signal) { ours(signal); });  // NOLINT
  store_through_null();
}

DEATH(later_handler_needs_a_thread) {
  static struct sigaction ours;
  static std::atomic<int> step{0};
  const auto upload = [](int signal, siginfo_t* info, void* context) {
    ours.sa_sigaction(signal, info, context);
    for (step = 1; step != 2;) continue;
    say("uploaded");
  };
  handle(SIGSEGV, upload, &ours);
  const auto uploader = [] {
    while (step != 1) continue;
    step = 2;
  };
  start_thread("uploader", uploader, true);
  store_through_null();
}

// The second thread waits for the report, and by then the handler has had its one signal.
DEATH(own_one_shot_and_two_threads) {
  struct sigaction action {};
  action.sa_handler = [](int) {
    say("once");
    sleep_forever();
  };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
  sigwalk::install_crash_handler();
  two_at_once();
}

template <char Name>
struct Chaining {
  static void install() { handle(SIGSEGV, pass_on, &saved); }
  static void remove() { sigaction(SIGSEGV, &saved, nullptr); }
  static void pass_on(int signal, siginfo_t* info, void* context) {
    say(std::string(1, Name));
    saved.sa_sigaction(signal, info, context);
  }
  static inline struct sigaction saved;
};

DEATH(own_one_shot_under_a_chain) {
  struct sigaction action {};
  action.sa_handler = [](int) { say("1"); };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
  sigwalk::install_crash_handler();
  Chaining<'a'>::install();
  store_through_null();
}

DEATH(installed_again_over_chains) {
  Chaining<'a'>::install();
  sigwalk::install_crash_handler();
  Chaining<'b'>::install();
  sigwalk::install_crash_handler();
  for (int i = 0; i < 20; ++i) {
    Chaining<'c'>::install();
    sigwalk::install_crash_handler();
    Chaining<'c'>::remove();
  }
  store_through_null();
}

DEATH(own_between_two_that_recover) {
  static struct sigaction ours;
  handle(SIGTRAP, [](int, siginfo_t*, void*) { say("earlier "); });
  sigwalk::install_crash_handler();
  const auto pass_on = [](int signal, siginfo_t* info, void* context) {
    say("later ");
    ours.sa_sigaction(signal, info, context);
  };
  handle(SIGTRAP, pass_on, &ours);
  raise(SIGTRAP);
  raise(SIGTRAP);
}

}  // namespace victim
