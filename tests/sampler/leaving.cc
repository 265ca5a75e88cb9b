// INSIDE: the ways in which a thread can leave the handler, and what stop() then waits for. The
// atomics are sequentially consistent, and order a scenario's steps between threads and handlers.

#include <fcntl.h>
#include <sys/wait.h>

#include <atomic>
#include <csetjmp>
#include <cstdlib>

#include "tests/sampler/fixtures.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

constexpr const char* kUnwindsHandler = "the sanitizer cannot follow a thread out of a handler";

std::atomic<bool> has_unwound{false};

struct UnwindingWitness {
  ~UnwindingWitness() {
    // What the host's destructors wait for may need a signal.
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0 && sigismember(&mask, SIGUSR2) == 0);
    has_unwound = true;
  }
};

SamplerOptions for_added_threads(SampleSource source) {
  SamplerOptions options = options_for(source, microseconds(100));
  options.all_threads = false;
  return options;
}

// A thread that is blocked in read() can be cancelled at any instruction of a handler. This one
// spends most of its time in the handler.
SCENARIO_ONCE(threads_may_be_cancelled_at_any_moment) {
  skip_if_sanitized(kUnwindsHandler);
  int ends[2];
  CHECK(pipe(ends) == 0);
  for (const bool has_callback : {false, true}) {
    SamplerOptions options = for_added_threads(SampleSource::wall_clock);
    options.period = microseconds(50);
    if (has_callback) options.on_sample = [](void*, const Sample&) { close(-1); };
    Sampler sampler;
    CHECK(!sampler.start(options));
    for (unsigned round = 0; round < 500; ++round) {
      has_unwound = false;
      const auto block = [&] {
        const UnwindingWitness witness;
        char byte = 0;
        CHECK(!sampler.add_this_thread() && read(ends[0], &byte, 1) == 1);
      };
      {
        const Thread thread(block);
        usleep(300 + round % 50);
        CHECK(pthread_cancel(thread.handle()) == 0);
      }
      CHECK(has_unwound);
    }
  }
}

SCENARIO_ONCE(a_blocked_thread_may_be_cancelled_during_a_callback) {
  skip_if_sanitized(kUnwindsHandler);
  enum class Stage { starting, blocked, in_callback, cancelled, returned };
  static std::atomic<Stage> stage{Stage::starting};
  SamplerOptions options = for_added_threads(SampleSource::wall_clock);
  options.period = milliseconds(1);
  options.on_sample = [](void*, const Sample&) {
    if (stage != Stage::blocked) return;
    stage = Stage::in_callback;
    sleep_until([] { return stage == Stage::cancelled; });
    pthread_testcancel();
    stage = Stage::returned;
  };
  Sampler sampler;
  int ends[2];
  CHECK(pipe(ends) == 0 && !sampler.start(options));
  const auto block = [&] {
    const UnwindingWitness witness;
    char byte = 0;
    CHECK(!sampler.add_this_thread() && read(ends[0], &byte, 1) == 1);
  };
  {
    const Thread thread(block);
    sleep_until([&] { return sampler.stats().samples >= 5; });
    stage = Stage::blocked;
    sleep_until([] { return stage == Stage::in_callback; });
    CHECK(pthread_cancel(thread.handle()) == 0);
    stage = Stage::cancelled;
  }
  CHECK(has_unwound && stage == Stage::returned);
}

SCENARIO_ONCE(a_pending_cancellation_does_not_act_in_a_callback) {
  skip_if_sanitized(kUnwindsHandler);
  static std::atomic<int> calls{0};
  SamplerOptions options = for_added_threads(SampleSource::perf);
  options.runtime.add_frames = [](void*, pid_t, std::uintptr_t*, std::size_t) -> std::size_t {
    pthread_testcancel();
    return 0;
  };
  options.on_sample = [](void*, const Sample&) {
    pthread_testcancel();
    ++calls;
  };
  Sampler sampler;
  CHECK(!sampler.start(options));
  on_thread([&] {
    const UnwindingWitness witness;
    pthread_cancel(pthread_self());
    CHECK(!sampler.add_this_thread());
    while (calls < 3) spin_briefly();
    pthread_testcancel();
    CHECK(false);
  });
  CHECK(has_unwound && calls >= 3);
}

// Samples the calling thread, and raises SIGUSR1 inside its next add_frames.
void interrupt_add_frames(Sampler& sampler) {
  static std::atomic<bool> has_raised;
  has_raised = false;
  SamplerOptions options = for_added_threads(SampleSource::perf);
  options.runtime.add_frames = [](void*, pid_t, std::uintptr_t*, std::size_t) -> std::size_t {
    if (!has_raised.exchange(true)) raise(SIGUSR1);
    return 0;
  };
  CHECK(!sampler.start(options) && !sampler.add_this_thread());
  for (;;) burn(milliseconds(1));
}

void stop_from_another_thread(Sampler& sampler) {
  std::thread([&] { sampler.stop(); }).join();
}

SCENARIO_ONCE(a_thread_that_jumps_out_of_a_callback_is_as_it_was) {
  skip_if_sanitized(kUnwindsHandler);
  static sigjmp_buf landing;
  static Sampler sampler;
  signal(SIGUSR1, [](int) { siglongjmp(landing, 1); });
  for (static int restores_mask = 1; restores_mask >= 0; --restores_mask) {
    if (sigsetjmp(landing, restores_mask) == 0) interrupt_add_frames(sampler);
    sigset_t mask;
    CHECK(pthread_sigmask(SIG_BLOCK, nullptr, &mask) == 0 && sigismember(&mask, SIGURG) == 0);
    mask_signal(SIG_BLOCK, SIGURG);  // So that no later sample mends anything.
    int state = 0;
    int type = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    CHECK(state == PTHREAD_CANCEL_ENABLE && type == PTHREAD_CANCEL_DEFERRED);
    stop_from_another_thread(sampler);
    mask_signal(SIG_UNBLOCK, SIGURG);
  }
}

// glibc takes a jump from a higher address for one that leaves no frame.
SCENARIO_ONCE(stop_finds_out_about_a_jump_that_libc_does_not_report) {
  skip_if_sanitized(kUnwindsHandler);
  static sigjmp_buf landing;
  static Sampler sampler;
  static std::atomic<bool> has_landed;
  const auto jump = [] { siglongjmp(landing, 1); };
  handle(SIGUSR1, jump);
  for (const bool exits : {false, true}) {
    has_landed = false;
    std::atomic<bool> may_exit{exits};
    std::thread thread([&] {
      char alternate[64 << 10];
      use_alternate_stack({alternate, sizeof alternate});
      // A later signal would mend the gate, so none may come after the landing.
      mask_signal(SIG_BLOCK, SIGURG);
      if (sigsetjmp(landing, 1) == 0) interrupt_add_frames(sampler);
      sampler.remove_this_thread();
      sigset_t ours;
      sigemptyset(&ours);
      sigaddset(&ours, SIGURG);
      for (const timespec at_once{}; sigtimedwait(&ours, nullptr, &at_once) > 0;) continue;
      if (!exits) mask_signal(SIG_UNBLOCK, SIGURG);
      has_landed = true;
      sleep_until([&] { return may_exit.load(); });
      use_alternate_stack({});
    });
    sleep_until([] { return has_landed.load(); });
    sampler.stop();
    may_exit = true;
    thread.join();
  }
}

SCENARIO_ONCE(a_thread_may_exit_inside_a_callback) {
  skip_if_sanitized(kUnwindsHandler);
  signal(SIGUSR1, [](int) { pthread_exit(nullptr); });
  Sampler sampler;
  on_thread([&] { interrupt_add_frames(sampler); });
  sampler.stop();
}

SCENARIO_ONCE(the_process_may_exit_inside_a_callback) {
  skip_if_sanitized(kUnwindsHandler);
  const int status = status_of_child([] {
    static Sampler destroyed_at_exit;
    signal(SIGUSR1, [](int) { std::exit(42); });
    interrupt_add_frames(destroyed_at_exit);
  });
  CHECK_THAT(status, ==, W_EXITCODE(42, 0));
}

SCENARIO_ONCE(a_signal_handler_may_exit_anywhere_in_a_call) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  static Sampler destroyed_at_exit;
  single_step([] {}, [] {});  // It skips the scenario if it has to.
  SamplerOptions options = options_for(SampleSource::cpu_timer);
  options.use_tables = false;
  for (int first = 1, status = W_EXITCODE(42, 0); status != 0; first += 7) {
    CHECK_THAT(status, ==, W_EXITCODE(42, 0));
    status = status_of_child([&] {
      CHECK(!destroyed_at_exit.start(options));
      int steps = 0;
      single_step([] { static_cast<void>(destroyed_at_exit.stats()); },
                  [&] {
                    if (++steps == first) std::exit(42);
                  });
    });
    CHECK(first > 50 || status != 0);
  }
}

SCENARIO_ONCE(stop_waits_for_a_callback_on_the_profilers_thread) {
  static std::atomic<bool> has_entered{false};
  static std::atomic<bool> has_returned{false};
  SamplerOptions options = options_for(SampleSource::handshake);
  options.on_sample = [](void*, const Sample&) {
    has_entered = true;
    std::this_thread::sleep_for(milliseconds(100));
    has_returned = true;
  };
  Sampler sampler;
  CHECK(!sampler.start(options));
  std::thread profiler(
      [&] { sleep_until([&] { return sampler.sample_threads() || has_entered; }); });
  while (!has_entered) burn(milliseconds(1));
  sampler.stop();
  CHECK(has_returned);
  profiler.join();
}

}  // namespace
}  // namespace sigwalk::test
