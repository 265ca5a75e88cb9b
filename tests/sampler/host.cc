// A Sampler never harms its host.

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/wait.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "tests/sampler/fixtures.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

int count_descriptors() { return count_entries("/proc/self/fd"); }

int count_timers() {
  std::FILE* const file = std::fopen("/proc/self/timers", "r");
  if (file == nullptr) skip("this kernel does not list timers");
  int count = 0;
  for (char line[128]; std::fgets(line, sizeof line, file);) {
    count += std::strncmp(line, "ID:", 3) == 0;
  }
  std::fclose(file);
  return count;
}

void leave_pending(int signal) {
  mask_signal(SIG_BLOCK, signal);
  for (sigset_t pending{}; sigismember(&pending, signal) == 0; sigpending(&pending)) spin_briefly();
}

SCENARIO_ONCE(no_sleep_is_interrupted) {
  for (const SampleSource source : kCpuSources) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    std::thread sleeper([&] {
      pollfd input{ends[0], POLLIN, 0};
      CHECK_THAT(poll(&input, 1, -1), ==, 1);  // Any handler makes it fail.
    });
    Sampler sampler;
    CHECK(!sampler.start(options_for(source, microseconds(100))));
    for (int nap = 0; nap < 500; ++nap) {
      spin_briefly();
      CHECK(usleep(20) == 0);
    }
    burn_for_samples(sampler, 3);
    sampler.stop();
    CHECK(write(ends[1], "", 1) == 1);
    sleeper.join();
  }
}

// /dev/zero looks for a pending signal after every page.
SCENARIO_ONCE(no_read_is_cut_short) {
  skip_if_sanitized("it tests the kernel's part only");
  const int zeros = open("/dev/zero", O_RDONLY);
  std::vector<char> buffer(8 << 20);
  for (const SampleSource source : kCpuSources) {
    Sampler sampler;
    CHECK(!sampler.start(options_for(source, microseconds(100))));
    while (sampler.stats().samples < 60) {
      CHECK_THAT(read(zeros, buffer.data(), buffer.size()), ==, 8 << 20);
    }
  }
}

SCENARIO_ONCE(a_signal_pending_at_stop_kills_nothing) {
  for (const SampleSource source : kCpuSources) {
    for (const int signal : {SIGURG, SIGPROF}) {
      SamplerOptions options = options_for(source);
      options.signal = signal;
      Sampler sampler;
      CHECK(!sampler.start(options));
      leave_pending(signal);
      std::thread([&] { sampler.stop(); }).join();
      CHECK(handler_of(signal) == SIG_DFL);
      mask_signal(SIG_UNBLOCK, signal);
      burn(milliseconds(10));
    }
  }
}

// exec keeps the mask, so the new image unblocks the signal here, before main.
const bool is_new_image = [] {
  if (std::getenv("SIGWALK_TEST_AFTER_EXEC") == nullptr) return false;
  mask_signal(SIG_UNBLOCK, SamplerOptions().signal);
  burn(milliseconds(20));
  CHECK_THAT(count_timers(), ==, 0);
  _exit(count_descriptors());
}();

SCENARIO_ONCE(a_signal_pending_at_exec_kills_nothing) {
  closefrom(3);
  for (const SampleSource source : kCpuSources) {
    const int status = status_of_child([&] {
      setenv("SIGWALK_TEST_AFTER_EXEC", "1", 1);
      Sampler sampler;
      CHECK(!sampler.start(options_for(source)));
      leave_pending(SamplerOptions().signal);
      execl("/proc/self/exe", "after_exec", nullptr);
    });
    CHECK(!is_new_image && WIFEXITED(status));
    CHECK_THAT(WEXITSTATUS(status), ==, count_descriptors());
  }
}

SCENARIO_ONCE(a_signal_that_would_queue_is_sent_by_timer) {
  set_limit(RLIMIT_SIGPENDING, 200);
  SamplerOptions options = options_for(SampleSource::perf, microseconds(100));
  options.signal = SIGRTMIN;
  Sampler sampler;
  CHECK(!sampler.start(options));
  mask_signal(SIG_BLOCK, SIGRTMIN);
  burn(milliseconds(50));
  CHECK(sampler.source() == SampleSource::cpu_timer);
}

void check_fresh_start(Sampler& sampler) {
  CHECK(sampler.stats().samples == 0 && drain_by_thread(sampler).empty());
  CHECK(!sampler.start(options_for(SampleSource::perf)));
  burn_for_samples(sampler, 3);
  const auto accounts = drain_by_thread(sampler);
  CHECK(accounts.size() == 1 && accounts.count(gettid()) == 1);
  sampler.stop();
}

SCENARIO_ONCE(a_forked_child_starts_afresh) {
  skip_if_sanitized("the sanitizer's own locks do not survive fork with threads");
  const int descriptors = count_descriptors();
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::perf, microseconds(100))));
  for (int round = 0; round < 5; ++round) {
    burn_for_samples(sampler, 3);
    const int status = status_of_child([&] {
      CHECK(handler_of(SIGURG) == SIG_DFL);
      CHECK_THAT(count_descriptors(), ==, descriptors);
      check_fresh_start(sampler);
    });
    CHECK_THAT(status, ==, 0);
  }
  const std::uint64_t before = sampler.stats().samples;
  burn(milliseconds(50));
  CHECK(sampler.source() != SampleSource::perf || sampler.stats().samples - before > 100);
}

SCENARIO_ONCE(a_child_made_without_fork_handlers_starts_afresh) {
  skip_if_sanitized("the sanitizer does not know of _Fork");
#if __GLIBC_PREREQ(2, 34)
  Sampler inherited;
  Sampler unused;
  CHECK(!inherited.start(options_for(SampleSource::perf)));
  burn_for_samples(inherited, 3);
  for (Sampler* const sampler : {&inherited, &unused}) {
    // _Fork may copy a lock that the watcher holds, and such a child proves nothing.
    int status = SIGALRM;
    for (int attempt = 0; attempt < 4 && status == SIGALRM; ++attempt) {
      const pid_t child = _Fork();
      if (child == 0) {
        alarm(3);
        if (UnwindTables().refresh().error == std::errc::resource_deadlock_would_occur)
          raise(SIGALRM);
        check_fresh_start(*sampler);
        pass();
      }
      CHECK(waitpid(child, &status, 0) == child);
    }
    CHECK_THAT(status, ==, 0);
  }
  burn_for_samples(inherited, 3);
#else
  skip("this libc has no _Fork");
#endif
}

SCENARIO_ONCE(the_hosts_fork_handlers_may_call_us_and_wait_for_threads_that_do) {
  skip_if_sanitized("the sanitizer's own locks do not survive fork with threads");
  static Sampler sampler;
  const auto prepare = [] {
    std::thread([] {
      CHECK(!sampler.add_this_thread() && !UnwindTables().refresh().error);
    }).join();
    sampler.stop();
  };
  const auto restart = [] { CHECK(!sampler.start(options_for(SampleSource::perf))); };
  pthread_atfork(prepare, restart, restart);
  restart();
  CHECK_THAT(status_of_child([] { burn_for_samples(sampler, 3); }), ==, 0);
  burn_for_samples(sampler, 3);
}

SCENARIO_ONCE(a_child_that_is_made_during_start_or_stop_has_the_signal_as_it_was) {
  skip_if_sanitized("the sanitizer's own locks do not survive fork with threads");
  SamplerOptions options = options_for(SampleSource::cpu_timer);
  options.signal = SIGPROF;
  options.use_tables = options.all_threads = false;
  options.on_sample = [](void*, const Sample&) {};
  Sampler sampler;
  std::atomic<bool> is_done{false};  // Carries only its own value.
  std::thread restarter([&] {
    for (; !is_done; sampler.stop()) CHECK(!sampler.start_unwatched(options));
  });
  for (int round = 0; round < 300; ++round) {
    CHECK_THAT(status_of_child([&] {
                 CHECK(handler_of(SIGPROF) == SIG_DFL && !sampler.start_unwatched(options));
               }),
               ==, 0);
  }
  is_done = true;
  restarter.join();
}

SCENARIO_ONCE(calls_may_race_with_a_globals_destructor) {
  alignas(Sampler) static char storage[sizeof(Sampler)];
  auto* const sampler = new (storage) Sampler;
  SamplerOptions options = options_for(SampleSource::cpu_timer);
  options.use_tables = options.all_threads = false;
  options.buffer_bytes = 4096;
  std::atomic<bool> is_done{false};  // Carries only its own value.
  std::thread caller([&] {
    while (!is_done) CHECK(drain_by_thread(*sampler).empty() && sampler->stats().samples == 0);
  });
  for (int round = 0; round < 2000; ++round) {
    CHECK(!sampler->start_unwatched(options));
    sampler->~Sampler();  // It is left as new, as a global is for the threads that outlive it.
  }
  is_done = true;
  caller.join();
}

SCENARIO_ONCE(a_signal_handler_may_fork_anywhere_in_a_call) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  Sampler sampler;
  CHECK(!sampler.start_unwatched(options_for(SampleSource::cpu_timer)));
  burn_for_samples(sampler, 1);
  bool is_child = false;
  int forks = 0;
  const auto fork_here = [&] {
    if (is_child) return;
    const pid_t child = fork();
    is_child = child == 0;
    int status = 0;
    CHECK(is_child || (waitpid(child, &status, 0) == child && status == 0));
    ++forks;
  };
  single_step([&] { static_cast<void>(sampler.stats()); }, fork_here);
  if (is_child) {
    alarm(20);
    CHECK(sampler.stats().samples == 0 && handler_of(SIGURG) == SIG_DFL);
    pass();
  }
  CHECK_THAT(forks, >, 50);
}

SCENARIO_ONCE(stray_signals_are_not_counted) {
  for (const SampleSource source : kCpuSources) {
    Sampler sampler;
    CHECK(!sampler.start(options_for(source, std::chrono::hours(1))));
    raise(SIGURG);
    kill(getpid(), SIGURG);
    sigqueue(getpid(), SIGURG, {0});

    sigevent event{};  // The host's own timer, whose value is also that of our first.
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGURG;
    timer_t timer{};
    const itimerspec often{{0, 500'000}, {0, 500'000}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &often, nullptr) == 0);

    int ends[2];  // And its own pipe, which signals as a perf event does.
    CHECK(pipe(ends) == 0 && fcntl(ends[0], F_SETOWN, getpid()) == 0);
    CHECK(fcntl(ends[0], F_SETSIG, SIGURG) == 0 && fcntl(ends[0], F_SETFL, O_ASYNC) == 0);
    CHECK(write(ends[1], "", 1) == 1);
    burn(milliseconds(10));
    timer_delete(timer);
    CHECK_THAT(sampler.stats().samples, ==, 0);
  }
}

SCENARIO_ONCE(a_taken_signal_is_left_alone) {
  const sighandler_t hosts = [](int) {};
  signal(SIGURG, hosts);
  Sampler sampler;
  CHECK(sampler.start({}) == std::errc::device_or_resource_busy);
  CHECK(handler_of(SIGURG) == hosts);

  signal(SIGURG, SIG_IGN);
  CHECK(!sampler.start(options_for(SampleSource::perf)));
  CHECK(Sampler().start({}) == std::errc::device_or_resource_busy);
  burn_for_samples(sampler, 3);
  sampler.stop();
  CHECK(handler_of(SIGURG) == SIG_IGN);

  CHECK(!sampler.start({}));
  signal(SIGURG, hosts);
  sampler.stop();
  CHECK(handler_of(SIGURG) == hosts);
}

SCENARIO_ONCE(bad_options_name_their_fault) {
  const auto check_refused = [](auto member, auto value, const char* word) {
    SamplerOptions options;
    options.*member = value;
    const std::error_code error = Sampler().start(options);
    CHECK(error == std::errc::invalid_argument);
    CHECK(error.message().find(word) != std::string::npos);
  };
  for (const nanoseconds period :
       {nanoseconds(-1), nanoseconds(0), nanoseconds(49'999), nanoseconds::max()}) {
    check_refused(&SamplerOptions::period, period, "period");
  }
  for (const int signal : {-1, 0, SIGKILL, SIGSEGV, SIGCHLD, SIGCONT, SIGRTMIN - 2, 65}) {
    check_refused(&SamplerOptions::signal, signal, "signal");
  }
  check_refused(&SamplerOptions::event, PerfEvent{1, 1, 10}, "period");
  check_refused(&SamplerOptions::max_depth, 0U, "max_depth");
  check_refused(&SamplerOptions::max_depth, 65536U, "max_depth");
  check_refused(&SamplerOptions::buffer_bytes, 8U, "buffer_bytes");
  check_refused(&SamplerOptions::handler_stack, static_cast<HandlerStack>(3), "handler_stack");
  check_refused(&SamplerOptions::source, static_cast<SampleSource>(9), "source");
}

SCENARIO_ONCE(threads_beyond_the_descriptor_limit_get_timers) {
  closefrom(3);
  set_limit(RLIMIT_NOFILE, 32);
  Sampler sampler;
  start_on_perf(sampler);
  for (int i = 0; i < 40; ++i) std::thread(pause).detach();
  sleep_until([&] { return sampler.stats().threads > 40; });
  CHECK(sampler.stats().threads_on_timer >= 32 && sampler.stats().threads_missed == 0);
  CHECK_THAT(count_descriptors(), <=, 4 + 32 / 4);
  sampler.remove_this_thread();
  set_limit(RLIMIT_NOFILE, 0);
  CHECK(!sampler.add_this_thread());
  set_limit(RLIMIT_NOFILE, 32);
  burn_for_samples(sampler, 3);
  sampler.stop();
  set_limit(RLIMIT_NOFILE, 0);
  const std::error_code error = sampler.start({});
  set_limit(RLIMIT_NOFILE, 32);  // The sanitizers need descriptors for virtual calls.
  CHECK(error == std::errc::too_many_files_open && handler_of(SIGURG) == SIG_DFL);
}

SCENARIO_ONCE(the_timer_limit_gives_a_counted_gap_or_an_error) {
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::cpu_timer)));
  set_limit(RLIMIT_SIGPENDING, 0);
  std::thread([&] {
    sleep_until([&] { return sampler.stats().threads_missed > 0; });
    CHECK(sampler.add_this_thread() == std::errc::resource_unavailable_try_again);
  }).join();
  burn_for_samples(sampler, 3);
  sampler.stop();
  CHECK(sampler.start(options_for(SampleSource::cpu_timer)) ==
        std::errc::resource_unavailable_try_again);
  CHECK(handler_of(SIGURG) == SIG_DFL);
}

SCENARIO_ONCE(the_host_may_close_and_reuse_our_descriptors) {
  if (is_thread_sanitized()) skip("the sanitizer reports the host's close as a race");
  closefrom(3);
  set_limit(RLIMIT_NOFILE, 64);
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::perf)));
  const int file = open("/proc/self/exe", O_RDONLY);
  CHECK(lseek(file, 7, SEEK_SET) == 7);
  for (int ours = 32; ours < 36; ++ours) CHECK(dup2(file, ours) == ours);
  burn_for_samples(sampler, 3);
  std::thread([&] { sleep_until([&] { return sampler.stats().threads == 2; }); }).join();
  sampler.stop();
  for (int hosts = 32; hosts < 36; ++hosts) CHECK_THAT(lseek(hosts, 0, SEEK_CUR), ==, 7);
}

SCENARIO_ONCE(the_process_ends_with_the_hosts_last_thread) {
  skip_if_sanitized("the sanitizer expects the main thread to stay");
  static Sampler samplers[2];
  const int status = status_of_child([] {
    SamplerOptions options = options_for(SampleSource::perf);
    CHECK(!samplers[0].start(options));
    options.signal = SIGPROF;
    CHECK(!samplers[1].start(options));
    std::thread([] {
      sleep_until([] { return access("/proc/self/exe", F_OK) != 0; });
      burn_for_samples(samplers[0], 3);
      std::atexit([] { _exit(42); });
      closefrom(3);  // The watchers must do without a descriptor.
      set_limit(RLIMIT_NOFILE, 0);
    }).detach();
    // Watchers block the alarm, so a hang needs another end.
    sigevent event{};
    event.sigev_signo = SIGKILL;
    timer_t timer{};
    const itimerspec deadline{{}, {20, 0}};
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &deadline, nullptr) == 0);
    pthread_exit(nullptr);
  });
  CHECK_THAT(status, ==, W_EXITCODE(42, 0));
}

SCENARIO_ONCE(exit_while_sampling) {
  static Sampler destroyed_at_exit;
  static auto* const never_stopped = new Sampler;
  for (Sampler* const sampler : {&destroyed_at_exit, never_stopped}) {
    const int status = status_of_child([&] {
      CHECK(!sampler->start(options_for(SampleSource::perf, microseconds(100))));
      std::thread([] {
        for (;;) burn(milliseconds(1));
      }).detach();
      sleep_until([&] { return sampler->stats().samples > 10; });
      std::exit(42);
    });
    CHECK_THAT(status, ==, W_EXITCODE(42, 0));
  }
}

SCENARIO_ONCE(churning_threads_leaks_nothing) {
  // The sanitizers make threads slow to start, and hide the heap from mallinfo2.
  const std::uint64_t threads = mallinfo2().arena == 0 ? 500 : 10'000;
  std::thread([] {}).join();  // ThreadSanitizer starts a thread of its own with the first.
  const int descriptors = count_descriptors();
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::perf)));
  const int running_descriptors = count_descriptors();
  const int running_timers = count_timers();
  const auto churn = [&](std::uint64_t count) {
    for (std::uint64_t i = 1; i <= count; ++i) {
      std::thread([&] { CHECK(!sampler.add_this_thread()); }).join();
      // This bounds the slots in use at once, however late the watcher runs.
      if (i % 250 == 0) sleep_until([&] { return count_timers() <= running_timers; });
    }
  };
  churn(250);
  const std::size_t heap = mallinfo2().uordblks;
  churn(threads);
  CHECK_THAT(sampler.stats().threads, >, threads);
  CHECK_THAT(count_descriptors(), <=, running_descriptors);
  CHECK_THAT(mallinfo2().uordblks, <=, heap + 640'000);  // 250 more slots.
  sampler.stop();
  CHECK_THAT(count_descriptors(), ==, descriptors);
  CHECK_THAT(count_timers(), ==, 0);
}

}  // namespace
}  // namespace sigwalk::test
