// DeferSamples, defer_signal, block_during_handlers and collector_is_busy.

#include <atomic>
#include <chrono>
#include <csignal>

#include <sigwalk/collector.h>
#include <sigwalk/sampler.h>

#include "tests/collector/target.h"
#include "tests/support/seccomp.h"

namespace sigwalk::test {
namespace {

constexpr int kSignal = SIGILL;  // ThreadSanitizer does not delay it.

std::atomic<int> samples{0};
std::atomic<int> last_value{0};
std::atomic<bool> is_in_scope{false};

void on_sample(int, siginfo_t* info, void* context) {
  if (defer_signal(*info, *static_cast<ucontext_t*>(context))) return;
  CHECK(!is_in_scope);
  last_value = info->si_value.sival_int;
  ++samples;
}

bool is_blocked(int signal) {
  sigset_t mask;
  return pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0 && sigismember(&mask, signal) == 1;
}

void open_nested_scopes() {
  const DeferSamples outer;
  is_in_scope = true;
  { const DeferSamples inner; }
  is_in_scope = false;
}

SCENARIO(a_scope_makes_no_system_call) {
  skip_if_sanitized("the runtime makes calls of its own");
  SystemCallCounter counter;
  CHECK_THAT(counter.count([] { open_nested_scopes(); }), ==, 0);
}

SCENARIO(a_sample_waits_for_the_outermost_scope) {
  for (const int flags : {0, SA_NODEFER}) {
    install(kSignal, on_sample, flags);
    samples = 0;
    {
      const DeferSamples outer;
      {
        const DeferSamples inner;
        CHECK(pthread_sigqueue(pthread_self(), kSignal, {42}) == 0);
      }
      interrupt_here(kSignal);
      CHECK_THAT(samples.load(), ==, 0);
    }
    CHECK_THAT(samples.load(), ==, 1);
    CHECK_THAT(last_value.load(), ==, 42);
    CHECK(!is_blocked(kSignal));
  }
}

SCENARIO(a_scope_defers_no_other_thread) {
  install(kSignal, on_sample);
  const DeferSamples scope;
  on_thread([] { interrupt_here(kSignal); });
  CHECK_THAT(samples.load(), ==, 1);
}

SCENARIO(a_sample_inside_another_handler_waits_for_the_scope) {
  install(kSignal, on_sample);
  {
    const DeferSamples scope;
    in_handler([] { interrupt_here(kSignal); }, SIGBUS);
    CHECK_THAT(samples.load(), ==, 0);
  }
  CHECK_THAT(samples.load(), ==, 1);
}

// One run for each instruction, so that no signal can make up for a lost one. It is
// blocked in the trap's handler, and so lands on the instruction itself.
SCENARIO(a_signal_at_any_instruction_of_a_scope_arrives_once) {
  skip_if_sanitized("the runtime is not reentrant");
  install(kSignal, on_sample);
  int step = 0;
  int chosen = 0;
  do {
    step = 0;
    single_step([] { open_nested_scopes(); },
                [&] {
                  if (step++ != chosen) return;
                  set_blocked(kSignal, true);
                  interrupt_here(kSignal);
                  const DeferSamples in_the_handler;
                });
    CHECK(!is_blocked(kSignal));
    if (step > chosen) CHECK_THAT(samples.load(), ==, chosen + 1);
  } while (step > chosen++);
  CHECK_THAT(samples.load(), >, 20);
}

SCENARIO(a_sample_postponed_past_stop_kills_nothing) {
  skip_if_handlers_are_wrapped();
  SamplerOptions options;
  options.signal = SIGPROF;  // Fatal by default.
  options.source = SampleSource::wall_clock;
  options.all_threads = false;
  Sampler sampler;
  CHECK(!sampler.start(options));
  {
    const DeferSamples scope;
    CHECK(!sampler.add_this_thread());
    wait_until([] { return is_pending(SIGPROF); });
    sampler.stop();
  }
  CHECK_THAT(sampler.stats().samples, ==, 0);
  CHECK(!is_blocked(SIGPROF));
}

SCENARIO(a_blocked_sample_follows_the_handler) {
  skip_if_handlers_are_wrapped();
  install(kSignal, on_sample);
  install(SIGUSR1, [](int, siginfo_t*, void*) {
    is_in_scope = true;
    interrupt_here(kSignal);
    is_in_scope = false;
  });
  CHECK(!block_during_handlers(kSignal, {SIGUSR1}));
  interrupt_here(SIGUSR1);
  CHECK_THAT(samples.load(), ==, 1);
}

SCENARIO(a_refused_block_changes_no_handler) {
  install(SIGUSR1, on_sample);
  for (const int bad : {SIGUSR2, 0, 1000}) {
    CHECK(block_during_handlers(SIGPROF, {SIGUSR1, bad}) == std::errc::invalid_argument);
  }
  CHECK(block_during_handlers(0, {SIGUSR1}) == std::errc::invalid_argument);
  struct sigaction action {};
  CHECK(sigaction(SIGUSR1, nullptr, &action) == 0 && sigismember(&action.sa_mask, SIGPROF) == 0);
}

SCENARIO(the_collector_is_busy_by_its_word_or_by_the_mask) {
  bool answer = false;
  const Runtime runtime{nullptr, [](void* data) { return *static_cast<bool*>(data); }, &answer};
  ucontext_t context{};
  CHECK(!collector_is_busy(runtime, context) && !collector_is_busy({}, context));
  answer = true;
  CHECK(collector_is_busy(runtime, context));
  sigaddset(&context.uc_sigmask, SIGSEGV);
  CHECK(collector_is_busy({}, context));
}

}  // namespace
}  // namespace sigwalk::test
