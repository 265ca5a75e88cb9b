// A Sampler among namespaces, limits and filters, and beside a host that wants its signal. The
// atomics only count, in threads and handlers.

#include <sched.h>

#include <atomic>
#include <set>

#include <sigwalk/handshake.h>

#include "tests/sampler/fixtures.h"

namespace sigwalk::test {
namespace {

void start_sleepers(int count) {
  for (int i = 0; i < count; ++i) {
    std::thread([] {
      for (;;) pause();
    }).detach();
  }
}

void check_that_a_new_thread_is_found(Sampler& sampler) {
  std::thread([&] {
    while (drain_by_thread(sampler).count(gettid()) == 0) {
      CHECK(cpu_time() < std::chrono::seconds(5));
      burn(milliseconds(1));
    }
  }).join();
}

SCENARIO_ONCE(proc_may_belong_to_an_outer_pid_namespace) {
  skip_if_sanitized("the sanitizer needs a /proc of its own");
  if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) skip("namespaces are refused here");
  const int status = status_of_child([] {
    CHECK(getpid() == 1);
    signal(SIGALRM, [](int) { _exit(1); });  // The first process ignores what it does not handle.
    start_sleepers(1);
    Sampler sampler;
    CHECK(!sampler.start(options_for(SampleSource::perf)));
    CHECK_THAT(sampler.stats().threads, ==, 2);
    check_that_a_new_thread_is_found(sampler);
    CHECK(sampler.stats().threads == 3 && sampler.stats().threads_missed == 0);

    Handshake handshake;
    CHECK(!handshake.start({}));
    std::set<pid_t> tids;
    CHECK(!handshake.trace_all_threads(UnwindTables(),
                                       [&](const ThreadTrace& trace) { tids.insert(trace.tid); }));
    CHECK(tids.count(1) == 1 && tids.count(2) == 1);

    signal(SIGURG, [](int) {});
    while (!sampler.stats().signal_lost) burn(milliseconds(1));
  });
  CHECK_THAT(status, ==, 0);
}

SCENARIO_ONCE(half_of_the_timer_limit_is_left_to_the_host) {
  skip_if_sanitized("the sanitizer has threads of its own");
  // The count is the user's, and this keeps other processes out of it.
  if (unshare(CLONE_NEWUSER) != 0) skip("namespaces are refused here");
  set_limit(RLIMIT_SIGPENDING, 40);
  start_sleepers(59);
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::cpu_timer)));
  CHECK_THAT(sampler.stats().threads, ==, 20);
  CHECK_THAT(sampler.stats().threads_missed, ==, 40);
  for (int i = 0; i < 20; ++i) {
    timer_t hosts{};
    CHECK(timer_create(CLOCK_MONOTONIC, nullptr, &hosts) == 0);
  }
  burn_for_samples(sampler, 2);
}

SCENARIO_ONCE(a_filter_that_kills_for_perf_is_not_tried) {
  kill_on_system_call(SYS_perf_event_open);
  Sampler sampler;
  CHECK(!sampler.start({}));
  CHECK(sampler.source() == SampleSource::cpu_timer);
  check_that_a_new_thread_is_found(sampler);
}

SCENARIO_ONCE(such_a_filter_may_come_after_the_start) {
  Sampler sampler;
  CHECK(!sampler.start_unwatched({}));
  kill_on_system_call(SYS_perf_event_open);
  CHECK(!sampler.watch());  // The watcher inherits it.
  check_that_a_new_thread_is_found(sampler);
  CHECK_THAT(sampler.stats().threads_on_timer, >=, 1);
}

SCENARIO_ONCE(the_user_may_vouch_for_a_filter) {
  Sampler sampler;
  start_on_perf(sampler);
  sampler.stop();
  kill_on_system_call(SYS_reboot);
  SamplerOptions options = options_for(SampleSource::perf);
  options.perf_under_seccomp = true;
  CHECK(!sampler.start(options) && sampler.source() == SampleSource::perf);
}

SCENARIO_ONCE(no_signal_is_sent_while_the_host_has_it) {
  static std::atomic<int> received{0};
  struct sigaction hosts {};
  hosts.sa_handler = [](int) { ++received; };
  for (const SampleSource source :
       {SampleSource::perf, SampleSource::cpu_timer, SampleSource::wall_clock}) {
    signal(SIGURG, SIG_DFL);
    Sampler sampler;
    CHECK(!sampler.start(options_for(source)) && !sampler.stats().signal_lost);
    struct sigaction ours {};
    CHECK(sigaction(SIGURG, &hosts, &ours) == 0);
    while (!sampler.stats().signal_lost) burn(milliseconds(1));
    burn(milliseconds(1));  // For one that was on its way.
    received = 0;
    std::thread([] { burn(milliseconds(30)); }).join();
    burn(milliseconds(30));
    CHECK_THAT(received.load(), ==, 0);

    CHECK(sigaction(SIGURG, &ours, nullptr) == 0);
    burn_for_samples(sampler, 2);
    CHECK(sigaction(SIGURG, &hosts, nullptr) == 0);
    sampler.stop();
    CHECK(handler_of(SIGURG) == hosts.sa_handler);
  }
}

SCENARIO_ONCE(sampling_goes_on_through_a_handler_that_passes_signals_on) {
  static std::atomic<bool> has_full_mask{false};
  SamplerOptions options = options_for(SampleSource::perf);
  options.on_sample = [](void*, const Sample&) {
    sigset_t mask;
    has_full_mask =
        pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0 && sigismember(&mask, SIGUSR1) == 1;
  };
  Sampler sampler;
  CHECK(!sampler.start(options));
  static struct sigaction ours;
  CHECK(sigaction(SIGURG, nullptr, &ours) == 0);
  struct sigaction hosts {};
  hosts.sa_flags = SA_SIGINFO | SA_RESTART;
  hosts.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    if (info->si_code != SI_TKILL) ours.sa_sigaction(signal, info, context);
  };
  CHECK(sigaction(SIGURG, &hosts, nullptr) == 0);
  // Once the watcher has found a later thread, it has seen the handler.
  std::thread([&] { sleep_until([&] { return sampler.stats().threads >= 2; }); }).join();
  burn(milliseconds(100));
  burn_for_samples(sampler, 3);
  CHECK(!sampler.stats().signal_lost && has_full_mask);
}

// Each listing begins by rewinding the directory.
SCENARIO_ONCE(many_idle_threads_are_seldom_listed) {
  skip_if_sanitized("the sanitizer makes threads slow to start");
  static std::atomic<long> listings{0};
  emulate_system_call(SYS_lseek, [](const Arguments& call) {
    ++listings;
    return lseek(static_cast<int>(call[0]), static_cast<off_t>(call[1]), static_cast<int>(call[2]));
  });
  start_sleepers(500);
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::cpu_timer, std::chrono::hours(1))));
  sleep_until([] { return listings >= 2; });  // By start(), and by the watcher.
  const auto start = std::chrono::steady_clock::now();
  const long before = listings;
  std::this_thread::sleep_for(milliseconds(300));
  CHECK_THAT(listings - before, <=,
             1 + (std::chrono::steady_clock::now() - start) / milliseconds(200));
  const std::uint64_t threads = sampler.stats().threads;
  start_sleepers(1);
  sleep_until([&] { return sampler.stats().threads > threads; });
}

}  // namespace
}  // namespace sigwalk::test
