// Which threads are sampled, by what, and what comes out.

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

#include <atomic>
#include <vector>

#include "tests/sampler/fixtures.h"

namespace sigwalk::test {
namespace {

// The thread's weights must cover the time before its last sample, and no more than it used.
void check_weights_follow_cpu_clock(Sampler& sampler, Callback work) {
  work();
  const nanoseconds before_last_sample = cpu_time();
  burn_for_samples(sampler, 1);
  sampler.stop();
  const nanoseconds weight = drain_by_thread(sampler)[gettid()].weight;
  CHECK_THAT(weight.count(), <=, cpu_time().count());
  CHECK_THAT(weight.count(), >=, before_last_sample.count());
}

SCENARIO_ONCE(later_threads_are_charged_from_birth) {
  for (const SampleSource source : kCpuSources) {
    Sampler sampler;
    CHECK(!sampler.start(options_for(source)));
    sampler.remove_this_thread();
    std::thread([&] {
      check_weights_follow_cpu_clock(sampler, [] { burn(milliseconds(30)); });
    }).join();
    CHECK_THAT(sampler.stats().threads_missed, ==, 0);
  }
}

SCENARIO_ONCE(earlier_threads_are_charged_from_the_start) {
  Sampler sampler;
  burn(milliseconds(20));
  const nanoseconds earlier = cpu_time();
  std::thread([&] { CHECK(!sampler.start(options_for(SampleSource::perf))); }).join();
  burn_for_samples(sampler, 10);
  sampler.stop();
  const Account account = drain_by_thread(sampler)[gettid()];
  CHECK(account.samples > 0 && account.weight <= cpu_time() - earlier);
}

SCENARIO_ONCE(time_with_the_signal_blocked_goes_to_the_next_sample) {
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::perf)));
  sampler.remove_this_thread();
  std::thread([&] {
    check_weights_follow_cpu_clock(sampler, [] {
      mask_signal(SIG_BLOCK, SIGURG);
      burn(milliseconds(30));
      mask_signal(SIG_UNBLOCK, SIGURG);
    });
  }).join();
}

// Blocking the signal stands in for ticks that miss the thread.
SCENARIO_ONCE(time_after_a_timers_last_sample_is_not_lost) {
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::cpu_timer)));
  const nanoseconds start = cpu_time();
  burn_for_samples(sampler, 2);
  mask_signal(SIG_BLOCK, SIGURG);
  burn(milliseconds(30));
  const nanoseconds used = cpu_time() - start;
  sampler.stop();
  const nanoseconds weight = drain_by_thread(sampler)[gettid()].weight;
  CHECK(used <= weight && weight <= cpu_time());
}

SCENARIO_ONCE(a_pending_cancellation_waits_for_the_host) {
  Sampler sampler;
  std::thread([&] {
    pthread_cancel(pthread_self());
    const bool ok = !sampler.start(options_for(SampleSource::perf)) && !sampler.add_this_thread();
    sampler.remove_this_thread();
    sampler.stop();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    CHECK(ok);
  }).join();
}

SCENARIO_ONCE(threads_opt_in_and_out) {
  for (const bool all_threads : {false, true}) {
    SamplerOptions options = options_for(SampleSource::perf);
    options.all_threads = all_threads;
    Sampler sampler;
    CHECK(sampler.add_this_thread() == std::errc::operation_not_permitted);
    CHECK(!sampler.start(options));
    if (all_threads) sampler.remove_this_thread();
    drain_by_thread(sampler);
    burn(milliseconds(30));
    CHECK(drain_by_thread(sampler).count(gettid()) == 0);
    mask_signal(SIG_BLOCK, SIGURG);
    CHECK(!sampler.add_this_thread());
    burn_for_samples(sampler, 3);
    CHECK(drain_by_thread(sampler).count(gettid()) == 1);
  }
}

SCENARIO_ONCE(perf_is_not_bound_to_the_tick) {
  Sampler sampler;
  start_on_perf(sampler, options_for(SampleSource::perf, microseconds(100)));
  burn(milliseconds(50));
  CHECK_THAT(sampler.stats().samples, >, 100);  // Ticks would give at most 50.
  CHECK_THAT(sampler.stats().threads_on_timer, ==, 0);
}

SCENARIO_ONCE(a_thread_in_system_calls_is_sampled) {
  Sampler sampler;
  start_on_perf(sampler);
  const int zeros = open("/dev/zero", O_RDONLY);
  std::vector<char> buffer(4 << 20);
  // Not through libc, where a sanitizer would add much time in user mode.
  for (const nanoseconds end = cpu_time() + milliseconds(200); cpu_time() < end;) {
    CHECK(syscall(SYS_read, zeros, buffer.data(), buffer.size()) > 0);
  }
  CHECK_THAT(sampler.stats().samples, >=, 5);
}

SCENARIO_ONCE(wall_clock_samples_a_sleeping_thread) {
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::wall_clock, milliseconds(5))));
  CHECK(sampler.source() == SampleSource::wall_clock);
  const nanoseconds before = cpu_time();
  while (sampler.stats().samples < 20) pause();
  CHECK(drain_by_thread(sampler)[gettid()].weight > 2 * (cpu_time() - before));
}

SCENARIO_ONCE(a_timer_stands_in_for_refused_perf) {
  refuse_system_call(SYS_perf_event_open, EACCES);
  Sampler sampler;
  SamplerOptions options = options_for(SampleSource::perf);
  options.event = {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 1'000'000};
  CHECK(sampler.start(options) == std::errc::permission_denied);  // Nothing stands in for cycles.
  options.event = {};
  options.perf_under_seccomp = true;
  CHECK(!sampler.start(options));
  CHECK(sampler.source() == SampleSource::cpu_timer);
  burn_for_samples(sampler, 3);
  CHECK_THAT(sampler.stats().threads_on_timer, ==, sampler.stats().threads);
}

SCENARIO_ONCE(a_custom_event_sets_the_pace) {
  if (is_thread_sanitized()) skip("the sanitizer holds signals back, so they merge");
  Sampler sampler;
  start_on_perf(sampler);
  sampler.stop();
  SamplerOptions options = options_for(SampleSource::perf, std::chrono::hours(1));
  options.event = {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 50};
  CHECK(!sampler.start(options));
  const auto page = static_cast<std::size_t>(getpagesize());
  void* const memory = mmap(nullptr, page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::uint64_t before = sampler.stats().samples;
  for (int fault = 0; fault < 2000; ++fault) {
    *static_cast<volatile char*>(memory) = 1;
    madvise(memory, page, MADV_DONTNEED);
  }
  const std::uint64_t samples = sampler.stats().samples - before;
  CHECK(35 <= samples && samples <= 60);
}

// Stamps each sample with the thread that took it, and its number there.
std::size_t stamp(void*, pid_t, std::uintptr_t* frames, std::size_t) {
  thread_local std::uintptr_t taken = 0;
  frames[0] = static_cast<std::uintptr_t>(gettid());
  frames[1] = ++taken;
  return 2;
}

SCENARIO_ONCE(concurrent_drains_keep_each_threads_samples_in_order) {
  SamplerOptions options = options_for(SampleSource::perf, microseconds(200));
  options.runtime.add_frames = stamp;
  options.buffer_bytes = 4096;  // So that it wraps.
  Sampler sampler;
  CHECK(!sampler.start(options));
  std::map<pid_t, std::uintptr_t> latest;  // Drains take turns, which guards these two.
  std::uint64_t drained = 0;
  const auto check = [&](const Sample& sample) {
    ++drained;
    CHECK(sample.depth > 0 && sample.weight.count() > 0);
    if (sample.in_collector) return;  // A thread begins and ends with all signals blocked.
    CHECK_THAT(sample.runtime_frames[0], ==, static_cast<std::uintptr_t>(sample.tid));
    CHECK_THAT(sample.runtime_frames[1], >, latest[sample.tid]);
    latest[sample.tid] = sample.runtime_frames[1];
  };
  std::vector<std::thread> threads(6);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      CHECK(!sampler.add_this_thread());
      while (cpu_time() < milliseconds(50)) {
        spin_briefly();
        sampler.drain(check);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  sampler.stop();
  sampler.drain(check);
  CHECK_THAT(latest.size(), >=, threads.size());
  CHECK_THAT(drained, ==, sampler.stats().samples);
}

SCENARIO_ONCE(drops_are_counted_with_their_weight) {
  SamplerOptions options = options_for(SampleSource::perf, microseconds(200));
  options.buffer_bytes = 4096;
  Sampler sampler;
  CHECK(!sampler.start(options));
  const nanoseconds after_start = cpu_time();
  while (sampler.stats().dropped < 10) burn_for_samples(sampler, 1);
  const nanoseconds worked = cpu_time() - after_start;
  burn_for_samples(sampler, 1);
  sampler.stop();
  const Account kept = drain_by_thread(sampler)[gettid()];
  CHECK_THAT(kept.samples, ==, sampler.stats().samples);
  CHECK(kept.weight + sampler.stats().dropped_weight >= worked);
}

SCENARIO_ONCE(a_restart_keeps_undrained_samples_and_takes_new_options) {
  Sampler sampler;
  CHECK(!sampler.start(options_for(SampleSource::perf)));
  CHECK(sampler.start({}) == std::errc::operation_in_progress);
  burn_for_samples(sampler, 3);
  sampler.stop();
  const std::uint64_t first = sampler.stats().samples;
  burn(milliseconds(10));
  CHECK_THAT(sampler.stats().samples, ==, first);

  SamplerOptions options = options_for(SampleSource::cpu_timer);
  options.max_depth = 1;
  options.use_tables = false;
  CHECK(!sampler.start(options));
  CHECK(sampler.source() == SampleSource::cpu_timer);
  burn_for_samples(sampler, 3);
  sampler.stop();
  std::uint64_t seen = 0;
  sampler.drain([&](const Sample& sample) { CHECK(seen++ < first || sample.depth == 1); });
  CHECK_THAT(seen, ==, sampler.stats().samples);
}

SCENARIO_ONCE(on_sample_runs_on_the_thread_in_place_of_the_buffer) {
  std::atomic<std::uint64_t> calls{0};  // Only counts.
  SamplerOptions options = options_for(SampleSource::perf);
  options.on_sample_data = &calls;
  options.on_sample = [](void* data, const Sample& sample) {
    CHECK(sample.tid == gettid() && sample.depth > 0);
    ++*static_cast<std::atomic<std::uint64_t>*>(data);
    errno = EDOM;
  };
  Sampler sampler;
  CHECK(!sampler.start(options));
  errno = 0;
  burn_for_samples(sampler, 5);
  CHECK_THAT(errno, ==, 0);
  sampler.stop();
  CHECK_THAT(calls.load(), ==, sampler.stats().samples);
  CHECK(drain_by_thread(sampler).empty());
}

SCENARIO_ONCE(each_sample_has_the_time_at_which_it_was_taken) {
  using Clock = std::chrono::steady_clock;
  for (const SampleSource source :
       {SampleSource::perf, SampleSource::cpu_timer, SampleSource::wall_clock}) {
    Sampler sampler;
    CHECK(!sampler.start(options_for(source)));
    // With the signal blocked, each sample falls between two readings of the clock.
    mask_signal(SIG_BLOCK, SIGURG);
    drain_by_thread(sampler);
    for (std::size_t samples = 0; samples < 3;) {
      burn(milliseconds(2));
      const Clock::time_point before = Clock::now();
      mask_signal(SIG_UNBLOCK, SIGURG);
      burn(microseconds(10));
      mask_signal(SIG_BLOCK, SIGURG);
      const Clock::time_point after = Clock::now();
      samples += sampler.drain(
          [&](const Sample& sample) { CHECK(before <= sample.time && sample.time <= after); });
    }
    mask_signal(SIG_UNBLOCK, SIGURG);
  }
}

SCENARIO_ONCE(a_thread_that_declines_a_handshake_gives_its_pc) {
  SamplerOptions options = options_for(SampleSource::handshake);
  options.runtime.is_busy = [](void*) { return true; };
  Sampler sampler;
  CHECK(!sampler.start(options));
  const auto start = std::chrono::steady_clock::now();
  std::atomic<bool> is_done{false};  // Carries only its own value.
  std::thread profiler([&] {
    sleep_until([&] { return !sampler.sample_threads() && sampler.stats().samples >= 3; });
    is_done = true;
  });
  while (!is_done) spin_briefly();
  profiler.join();
  const auto check = [&](const Sample& sample) {
    CHECK(sample.in_collector && sample.depth == 1 && sample.time >= start);
    Dl_info module{};
    CHECK(dladdr(sample.pcs[0], &module) != 0);
  };
  CHECK_THAT(sampler.drain(check), >=, 3);
}

SCENARIO_ONCE(every_stop_waits_for_on_sample) {
  static std::atomic<bool> has_entered{false};  // Both carry only their own values.
  static std::atomic<bool> has_left{false};
  SamplerOptions options = options_for(SampleSource::perf);
  options.all_threads = false;
  options.on_sample = [](void*, const Sample&) {
    if (has_entered.exchange(true)) return;
    std::this_thread::sleep_for(milliseconds(2500));  // Longer than anyone's idea of a deadline.
    has_left = true;
  };
  Sampler sampler;
  CHECK(!sampler.start(options));
  const auto stop = [&] {
    sleep_until([] { return has_entered.load(); });
    sampler.stop();
    CHECK(has_left);
  };
  std::thread stoppers[] = {std::thread(stop), std::thread(stop)};
  CHECK(!sampler.add_this_thread());
  while (!has_left) burn(milliseconds(1));
  for (std::thread& stopper : stoppers) stopper.join();
}

}  // namespace
}  // namespace sigwalk::test
