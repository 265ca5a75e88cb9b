// Each recipe, with Sampler and with a handler of the user's own, beside each collector.
// SIGWALK_COLLECTOR_SAMPLES sets how many samples each must survive.

#include <sys/time.h>
#include <sys/wait.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <optional>
#include <utility>

#include <sigwalk/collector.h>
#include <sigwalk/handshake.h>
#include <sigwalk/sampler.h>

#include "tests/collector/barrier_collector.h"
#include "tests/collector/libgc_collector.h"
#include "tests/collector/target.h"

namespace sigwalk::test {
namespace {

enum class Recipe { naive, busy_check, deferral, handshake };

constexpr int kSignal = SIGURG;
constexpr std::size_t kFramePage = 0;  // The mutator leaves its barrier for samples to hit.

Collector* collector = nullptr;
Recipe recipe = Recipe::naive;
thread_local std::atomic<bool> is_in_collector{false};
thread_local std::atomic<bool> is_reading_frames{false};

std::atomic<long> runtime_samples{0};
std::atomic<long> collector_samples{0};
std::atomic<long> barriers_hit_by_samples{0};

long samples() { return runtime_samples + collector_samples; }

// The runtime's side of the recipes.

void call_collector(Callback call) {
  std::optional<DeferSamples> scope;
  if (recipe == Recipe::deferral) scope.emplace();
  is_in_collector = true;
  call();
  is_in_collector = false;
}

// It allocates as well, as one that interns names would.
std::size_t add_frames(void*, pid_t, std::uintptr_t* frames, std::size_t) {
  is_reading_frames = true;
  frames[0] = collector->touch(kFramePage);
  is_reading_frames = false;
  CHECK_THAT(frames[0], ==, kFramePage);
  collector->allocate();
  return 1;
}

Runtime runtime() {
  if (recipe == Recipe::deferral) return {add_frames};
  return {add_frames, [](void*) { return is_in_collector.load(); }};
}

void read_runtime_frames() {
  std::uintptr_t frame = 0;
  add_frames(nullptr, 0, &frame, 1);
  ++runtime_samples;
}

// False if the sample was postponed.
bool take_own_sample(const siginfo_t& info, ucontext_t& context) {
  if (recipe == Recipe::deferral && defer_signal(info, context)) return false;
  if (recipe == Recipe::busy_check && collector_is_busy(runtime(), context)) {
    ++collector_samples;
  } else {
    read_runtime_frames();
  }
  return true;
}

// Calls `hook` at the start of the collector's SIGSEGV handler.
void hook_barriers(void (*hook)()) {
  static struct sigaction original;
  static void (*before)() = nullptr;
  before = hook;
  CHECK(sigaction(SIGSEGV, nullptr, &original) == 0);
  struct sigaction hooked = original;
  hooked.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    before();
    original.sa_sigaction(signal, info, context);
  };
  CHECK(sigaction(SIGSEGV, &hooked, nullptr) == 0);
}

void adopt(Collector& chosen_collector, Recipe chosen_recipe) {
  collector = &chosen_collector;
  recipe = chosen_recipe;
  collector->collect();
  if (recipe == Recipe::naive) return;
  CHECK(!block_during_handlers(kSignal, {collector->stop_signal(), collector->resume_signal()}));
  if (recipe == Recipe::deferral) CHECK(!block_during_handlers(kSignal, {SIGSEGV}));
}

// One sample, at the worst moment.

void sample_in_fault_handler() {
  hook_barriers([] {
    static bool has_sampled = false;
    if (!std::exchange(has_sampled, true)) interrupt_here(kSignal);
  });
  collector->touch(kFramePage + 1);
}

void sample_under_lock() {
  if (recipe == Recipe::naive) {
    const itimerval deadline{{}, {0, 200'000}};
    CHECK(setitimer(ITIMER_REAL, &deadline, nullptr) == 0);
  }
  call_collector([] { collector->run_locked([] { interrupt_here(kSignal); }); });
}

template <class SomeCollector>
void expect_fatal_only_if_naive(void (*sample)(), int fatal_signal) {
  for (const Recipe tried : {Recipe::naive, Recipe::busy_check, Recipe::deferral}) {
    const int status = status_of_child([&] {
      SomeCollector chosen;
      adopt(chosen, tried);
      install(kSignal, [](int, siginfo_t* info, void* context) {
        take_own_sample(*info, *static_cast<ucontext_t*>(context));
      });
      sample();
      CHECK_THAT(runtime_samples.load(), ==, tried != Recipe::busy_check);
      CHECK_THAT(samples(), ==, 1);
    });
    if (tried == Recipe::naive) {
      CHECK(WIFSIGNALED(status) && WTERMSIG(status) == fatal_signal);
    } else {
      CHECK_THAT(status, ==, 0);
    }
  }
}

SCENARIO_ONCE(naive_handler_dies_in_a_read_barrier) {
  expect_fatal_only_if_naive<BarrierCollector>(sample_in_fault_handler, SIGSEGV);
}
SCENARIO_ONCE(naive_handler_dies_in_libgcs_barrier) {
  expect_fatal_only_if_naive<LibgcCollector>(sample_in_fault_handler, SIGSEGV);
}
SCENARIO_ONCE(naive_handler_hangs_on_the_test_collectors_lock) {
  expect_fatal_only_if_naive<BarrierCollector>(sample_under_lock, SIGALRM);
}
SCENARIO_ONCE(naive_handler_hangs_on_libgcs_lock) {
  expect_fatal_only_if_naive<LibgcCollector>(sample_under_lock, SIGALRM);
}

// Many samples, of a mutator that the main thread keeps stopping.

long samples_wanted() {
  static const char* const chosen = std::getenv("SIGWALK_COLLECTOR_SAMPLES");
  return chosen != nullptr ? std::atol(chosen) : 3000;
}

// A run goes on until it has met each danger, so that none passes by luck.
bool has_seen_enough() {
  return samples() >= samples_wanted() && runtime_samples > 0 && barriers_hit_by_samples > 0 &&
         (collector_samples > 0 || recipe == Recipe::deferral);
}

void mutate_until(bool (*is_done)()) {
  for (std::size_t step = 1; !is_done(); ++step) {
    const std::size_t page = 1 + step % (Collector::kPages - 1);
    CHECK_THAT(collector->touch(page), ==, page);
    call_collector([&] { step % 8192 == 0 ? collector->collect() : collector->allocate(); });
  }
}

// Calls `profile` with the mutator's id, again and again, while that runs `mutate`.
void run_threads(Callback mutate, const std::function<void(pid_t)>& profile = nullptr) {
  std::atomic<bool> is_done{false};
  const Target mutator([&](Target& self) {
    collector->run_attached([&] {
      use_alternate_stack(map(kStackSize));  // As for a crash handler. libgc is not told of it.
      self.ready();
      mutate();
    });
    is_done = true;
  });
  for (unsigned round = 0; !is_done; ++round) {
    if (profile) profile(mutator.tid());
    if (!profile || round % 64 == 0) collector->collect();
    usleep(profile ? 1 : 4000);
  }
}

std::chrono::nanoseconds time_on(clockid_t clock) {
  timespec time{};
  CHECK(clock_gettime(clock, &time) == 0);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// The weights must add up to the mutator's clock, as read around each end of the run.
void with_sampler() {
  static std::atomic<std::int64_t> weight{0};
  SamplerOptions options;
  options.period = std::chrono::microseconds(50);
  options.all_threads = false;
  options.runtime = runtime();
  options.on_sample = [](void*, const Sample& sample) {
    CHECK_THAT(sample.runtime_depth, ==, !sample.in_collector);
    CHECK(sample.depth > 0 || (recipe == Recipe::handshake && sample.in_collector));
    weight += sample.weight.count();
    ++(sample.in_collector ? collector_samples : runtime_samples);
  };
  if (recipe == Recipe::handshake) options.source = SampleSource::handshake;
  Sampler sampler;
  CHECK(!sampler.start(options));
  clockid_t clock = CLOCK_THREAD_CPUTIME_ID;
  if (sampler.source() == SampleSource::cpu_timer) {  // Ticks are too slow.
    sampler.stop();
    options.source = SampleSource::wall_clock;
    clock = CLOCK_MONOTONIC;
    CHECK(!sampler.start(options));
  }

  std::chrono::nanoseconds least{};
  std::chrono::nanoseconds most{};
  const auto mutate = [&] {
    const auto before_start = time_on(clock);
    CHECK(!sampler.add_this_thread());
    const auto after_start = time_on(clock);
    mutate_until(has_seen_enough);
    least = time_on(clock) - after_start;
    static const long last = samples() + 2;  // The next may have been weighed already.
    mutate_until([] { return samples() >= last; });
    sampler.remove_this_thread();
    most = time_on(clock) - before_start;
  };
  if (recipe == Recipe::handshake) {
    run_threads(mutate, [&](pid_t) { CHECK(!sampler.sample_threads()); });
  } else {
    run_threads(mutate);
  }
  CHECK_THAT(weight.load(), >=, least.count());
  CHECK_THAT(weight.load(), <=, most.count());
  CHECK_THAT(sampler.stats().samples, ==, static_cast<std::uint64_t>(samples()));
}

// Only a sample sets the timer for the next, so a single lost signal hangs the run.
void with_own_handler() {
  static timer_t timer;
  static std::atomic<long> signals{0};
  static const auto set_timer = [] {
    const itimerspec once{{}, {0, 30'000}};
    ++signals;
    CHECK(timer_settime(timer, 0, &once, nullptr) == 0);
  };
  install(kSignal, [](int, siginfo_t* info, void* context) {
    if (take_own_sample(*info, *static_cast<ucontext_t*>(context)) && !has_seen_enough()) {
      set_timer();
    }
  });
  run_threads([] {
    sigevent event{};
    event.sigev_notify = SIGEV_THREAD_ID;
    event.sigev_signo = kSignal;
    event._sigev_un._tid = gettid();
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    set_timer();
    mutate_until(has_seen_enough);
  });
  CHECK_THAT(samples(), ==, signals.load());
}

// With deadlines out of reach, every request must end as one kind of sample.
void with_own_handshake_handler() {
  static Handshake handshake;
  install(kSignal, [](int, siginfo_t*, void* context) {
    handshake.answer(*static_cast<ucontext_t*>(context));
  });
  const std::chrono::hours never(1);
  CHECK(!handshake.start({kSignal, false, never, never, runtime()}));
  long requests = 0;
  run_threads([] { mutate_until(has_seen_enough); },
              [&](pid_t tid) {
                if (has_seen_enough()) return;
                ++requests;
                const Pause pause =
                    handshake.pause(tid, [](const ucontext_t&) { read_runtime_frames(); });
                CHECK(pause == Pause::held || pause == Pause::declined);
                if (pause == Pause::declined) ++collector_samples;
              });
  CHECK_THAT(samples(), ==, requests);
}

// With no Runtime the signal is taken on the alternate stack, where libgc must not find the thread.
SCENARIO_ONCE(libgc_may_stop_a_paused_thread_that_has_an_alternate_stack) {
  LibgcCollector libgc;
  adopt(libgc, Recipe::naive);
  Handshake handshake;
  const std::chrono::hours never(1);
  CHECK(!handshake.start({kSignal, true, never, never, {}}));
  std::atomic<bool> is_done{false};
  const Target mutator([&](Target& self) {
    libgc.run_attached([&] {
      use_alternate_stack(map(kStackSize));
      self.ready();
      while (!is_done) continue;
    });
  });
  for (int round = 0; round < 20; ++round) {
    CHECK_THAT(handshake.pause(mutator.tid(), [&](const ucontext_t&) { libgc.collect(); }), ==,
               Pause::held);
  }
  is_done = true;
}

template <class SomeCollector>
void survive(Recipe tried, void (*profile)()) {
  alarm(static_cast<unsigned>(60 + samples_wanted() / 200));
  SomeCollector chosen;
  adopt(chosen, tried);
  hook_barriers([] { barriers_hit_by_samples += is_reading_frames; });
  profile();
  if (tried == Recipe::deferral) CHECK_THAT(collector_samples.load(), ==, 0);
}

#define BESIDE_EACH_COLLECTOR(tried, profile)          \
  SCENARIO_ONCE(tried##_##profile##_on_barriers) {     \
    survive<BarrierCollector>(Recipe::tried, profile); \
  }                                                    \
  SCENARIO_ONCE(tried##_##profile##_on_libgc) { survive<LibgcCollector>(Recipe::tried, profile); }

BESIDE_EACH_COLLECTOR(busy_check, with_sampler)
BESIDE_EACH_COLLECTOR(busy_check, with_own_handler)
BESIDE_EACH_COLLECTOR(deferral, with_sampler)
BESIDE_EACH_COLLECTOR(deferral, with_own_handler)
BESIDE_EACH_COLLECTOR(handshake, with_sampler)
BESIDE_EACH_COLLECTOR(handshake, with_own_handshake_handler)

}  // namespace
}  // namespace sigwalk::test
