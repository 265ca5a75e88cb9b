// The handshake's protocol. A deadline is either out of reach, or certain to pass
// because the other side waits for it to.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csetjmp>
#include <cstring>
#include <map>
#include <optional>
#include <stdexcept>

#include <sigwalk/handshake.h>
#include <sigwalk/sampler.h>

#include "tests/collector/target.h"
#include "tests/support/chain.h"

namespace sigwalk::test {
namespace {

using std::chrono::milliseconds;

Handshake handshake;

HandshakeOptions patient() {
  HandshakeOptions options;
  options.answer_timeout = options.pause_timeout = std::chrono::hours(1);
  return options;
}

void start_with_own_handler() {
  install(SIGURG, [](int, siginfo_t*, void* context) {
    handshake.answer(*static_cast<ucontext_t*>(context));
  });
  HandshakeOptions options = patient();
  options.install_handler = false;
  CHECK(!handshake.start(options));
}

Pause pause_and_identify(const Target& target) {
  return handshake.pause(target.tid(),
                         [&](const ucontext_t& context) { CHECK(target.owns(context)); });
}

Pause pause_in_vain(pid_t tid) {
  return handshake.pause(tid, [](const ucontext_t&) { CHECK(false); });
}

SCENARIO(a_held_thread_stands_still) {
  CHECK(!handshake.start(patient()));
  const Target target;
  const Pause pause = handshake.pause(target.tid(), [&](const ucontext_t& context) {
    CHECK(target.owns(context));
    const long steps = target.steps();
    usleep(5000);
    CHECK_THAT(target.steps(), ==, steps);
  });
  CHECK_THAT(pause, ==, Pause::held);
  target.wait_for_a_step();
}

SCENARIO(bad_requests_are_refused) {
  const Target target;
  CHECK_THAT(pause_in_vain(target.tid()), ==, Pause::no_answer);
  HandshakeOptions options;
  options.pause_timeout = {};
  CHECK(handshake.start(options));
  options = {};
  options.signal = SIGSEGV;
  CHECK(handshake.start(options));
  CHECK(!handshake.start(patient()));
  CHECK(handshake.start(patient()));
  CHECK_THAT(pause_in_vain(gettid()), ==, Pause::declined);
  for (const pid_t tid : {0, -1, 1 << 30}) CHECK_THAT(pause_in_vain(tid), ==, Pause::no_thread);
}

SCENARIO(a_request_from_inside_a_read_is_declined) {
  CHECK(!handshake.start(patient()));
  const Target target;
  const auto read = [&](const ucontext_t&) {
    CHECK_THAT(pause_in_vain(target.tid()), ==, Pause::declined);
  };
  CHECK_THAT(handshake.pause(target.tid(), read), ==, Pause::held);
}

SCENARIO(a_read_that_throws_frees_the_target) {
  CHECK(!handshake.start(patient()));
  const Target target;
  try {
    handshake.pause(target.tid(), [](const ucontext_t&) { throw std::runtime_error("read"); });
    CHECK(false);
  } catch (const std::runtime_error&) {
    target.wait_for_a_step();
  }
  CHECK_THAT(pause_and_identify(target), ==, Pause::held);
}

SCENARIO(busy_and_deferring_threads_decline) {
  static thread_local bool is_busy = false;
  HandshakeOptions options = patient();
  options.runtime.is_busy = [](void*) { return is_busy; };
  CHECK(!handshake.start(options));
  const Target busy([](Target& self) {
    is_busy = true;
    self.idle();
  });
  const Target deferring([](Target& self) {
    const DeferSamples scope;
    self.idle();
  });
  CHECK_THAT(pause_in_vain(busy.tid()), ==, Pause::declined);
  CHECK_THAT(pause_in_vain(deferring.tid()), ==, Pause::declined);
}

SCENARIO(a_slow_reader_is_told_that_the_target_left) {
  HandshakeOptions options = patient();
  options.pause_timeout = milliseconds(2);
  CHECK(!handshake.start(options));
  const Target target;
  bool has_read = false;
  const auto outstay = [&](const ucontext_t&) {
    has_read = true;
    target.wait_for_a_step();
  };
  while (!has_read) CHECK_THAT(handshake.pause(target.tid(), outstay), ==, Pause::left);
}

SCENARIO(stop_lets_a_paused_thread_go) {
  CHECK(!handshake.start(patient()));
  const Target target;
  CHECK_THAT(handshake.pause(target.tid(), [](const ucontext_t&) { handshake.stop(); }), ==,
             Pause::left);
  target.wait_for_a_step();
}

SCENARIO(a_thread_that_blocks_the_signal_gives_no_answer_and_outlives_stop) {
  HandshakeOptions options = patient();
  options.signal = SIGPROF;  // Fatal by default.
  options.answer_timeout = milliseconds(5);
  CHECK(!handshake.start(options));
  const Target target([](Target& self) {
    set_blocked(SIGPROF, true);
    self.idle();
    set_blocked(SIGPROF, false);
  });
  CHECK_THAT(pause_in_vain(target.tid()), ==, Pause::no_answer);
  handshake.stop();
}

SCENARIO(a_thread_that_exits_with_the_request_pending_is_reported) {
  CHECK(!handshake.start(patient()));
  const Target target([](Target& self) {
    set_blocked(SIGURG, true);
    self.ready();
    wait_until([] { return is_pending(SIGURG); });
  });
  CHECK_THAT(pause_in_vain(target.tid()), ==, Pause::no_thread);
  CHECK_THAT(pause_in_vain(target.tid()), ==, Pause::no_thread);
}

// OWN_REQUEST. The slow thread has read its request, and answers during the next one.
SCENARIO(a_late_answer_never_serves_the_next_request) {
  static std::atomic<bool> is_stalled{false};
  static std::atomic<bool> may_answer{false};
  HandshakeOptions options = patient();
  options.answer_timeout = milliseconds(50);
  options.runtime.is_busy = [](void*) {
    is_stalled = true;
    wait_for(may_answer);
    return false;
  };
  CHECK(!handshake.start(options));
  const Target slow;
  const Target next([&](Target& self) {
    set_blocked(SIGURG, true);
    self.ready();
    wait_until([] { return is_pending(SIGURG); });
    const long steps = slow.steps();
    may_answer = true;
    wait_until([&] { return slow.steps() != steps; });
    set_blocked(SIGURG, false);
    self.idle();
  });
  while (!is_stalled) CHECK_THAT(pause_in_vain(slow.tid()), ==, Pause::no_answer);
  Pause pause = Pause::no_answer;
  while (pause == Pause::no_answer) pause = pause_and_identify(next);
  CHECK_THAT(pause, ==, Pause::held);
}

SCENARIO(a_collector_can_stop_a_paused_thread) {
  skip_if_handlers_are_wrapped();
  static std::atomic<bool> is_stopped{false};
  static std::atomic<bool> may_resume{false};
  install(SIGUSR1, [](int, siginfo_t*, void*) {
    is_stopped = true;
    wait_for(may_resume);
  });
  CHECK(!handshake.start(patient()));
  const Target target;
  const auto stop_target = [&](const ucontext_t&) {
    CHECK(pthread_kill(target.handle(), SIGUSR1) == 0);
    wait_for(is_stopped);
  };
  CHECK_THAT(handshake.pause(target.tid(), stop_target), ==, Pause::held);
  CHECK_THAT(pause_and_identify(Target()), ==, Pause::held);
  may_resume = true;
  CHECK_THAT(pause_and_identify(target), ==, Pause::held);
}

// The kernel saves them on the alternate stack, which a collector does not scan.
SCENARIO_ONCE(a_paused_threads_registers_can_be_found_on_its_own_stack) {
  skip_if_sanitized("a sanitizer's calls move values out of registers");
  static const volatile std::uintptr_t inverted = 0x1234'5678'9abc'def0;
  static std::atomic<int> copies{-1};
  install(SIGUSR1, [](int, siginfo_t*, void* context) {
    int found = 0;
    const std::uintptr_t top = thread_stack()->high;
    for (std::uintptr_t at = address(context); at < top; at += sizeof at) {
      found += ~*reinterpret_cast<const volatile std::uintptr_t*>(at) == inverted;
    }
    copies = found;
  });
  CHECK(!handshake.start(patient()));
  std::atomic<bool> is_spinning{false};
  const Target target([&](Target& self) {
    use_alternate_stack(map(kStackSize));
    self.ready();
    for (std::uintptr_t pointer = ~inverted; !self.is_dismissed(); is_spinning = true) {
      asm volatile("" : "+r"(pointer));
    }
  });
  wait_for(is_spinning);
  const auto scan = [&](const ucontext_t&) {
    CHECK(pthread_kill(target.handle(), SIGUSR1) == 0);
    wait_until([] { return copies >= 0; });
  };
  CHECK_THAT(handshake.pause(target.tid(), scan), ==, Pause::held);
  CHECK_THAT(copies.load(), >, 0);
}

SCENARIO(a_thread_on_a_small_fiber_waits_on_its_alternate_stack) {
  skip_if_sanitized("sanitizers enlarge frames");
  CHECK(!handshake.start(patient()));
  const Region fiber = map(64 << 10);
  std::atomic<bool> is_on_fiber{false};
  const Target target([&](Target& self) {
    use_alternate_stack(map(kStackSize));
    self.ready();
    on_fiber(fiber, [&] {
      is_on_fiber = true;
      while (!self.is_dismissed()) continue;
    });
  });
  wait_for(is_on_fiber);
  std::memset(fiber.low, 1, fiber.size - 1024);
  CHECK_THAT(handshake.pause(target.tid(), [](const ucontext_t&) {}), ==, Pause::held);
  CHECK(std::all_of(fiber.low, fiber.high() - 1024, [](char byte) { return byte == 1; }));
}

SCENARIO(stop_does_not_wait_for_a_paused_thread_that_is_held_up) {
  skip_if_handlers_are_wrapped();
  static std::atomic<bool> is_held_up{false};
  static std::atomic<bool> may_resume{false};
  install(SIGUSR1, [](int, siginfo_t*, void*) {
    is_held_up = true;
    wait_for(may_resume);
  });
  const Target target;
  {
    Handshake brief;
    CHECK(!brief.start(patient()));
    brief.pause(target.tid(), [&](const ucontext_t&) {
      CHECK(pthread_kill(target.handle(), SIGUSR1) == 0);
      wait_for(is_held_up);
    });
  }
  may_resume = true;
  target.wait_for_a_step();
}

// More often than there are Answers, each of which such a jump might use up.
SCENARIO(a_paused_thread_that_jumps_away_has_left) {
  skip_if_handlers_are_wrapped();
  static sigjmp_buf landing;
  install(
      SIGUSR1, [](int, siginfo_t*, void*) { siglongjmp(landing, 1); }, SA_NODEFER);
  for (int variant = 0; variant < 4; ++variant) {
    CHECK(!handshake.start(patient()));
    const Target target([&](Target& self) {
      if (variant >= 2) use_alternate_stack(map(kStackSize));
      const int restores_mask = variant % 2;
      sigsetjmp(landing, restores_mask);
      self.idle();
    });
    const auto make_it_jump = [&](const ucontext_t&) {
      CHECK(pthread_kill(target.handle(), SIGUSR1) == 0);
      target.wait_for_a_step();
    };
    for (int jump = 0; jump < 100; ++jump) {
      CHECK_THAT(handshake.pause(target.tid(), make_it_jump), ==, Pause::left);
    }
    CHECK_THAT(pause_and_identify(target), ==, Pause::held);
    handshake.stop();
  }
}

// Calls `end` while a thread that is blocked in read() is paused, and waits for its destructors.
Pause end_a_paused_thread(void (*end)(pthread_t thread, const std::atomic<bool>& has_unwound)) {
  skip_if_sanitized("the sanitizer cannot follow unwinding out of a handler");
  static std::atomic<bool> has_unwound{false};
  const Target target([](Target& self) {
    struct Witness {
      ~Witness() { has_unwound = true; }
    } const witness;
    int ends[2];
    char byte = 0;
    CHECK(pipe(ends) == 0);
    self.ready();
    CHECK(read(ends[0], &byte, 1) == 1);
  });
  usleep(10'000);  // To let it block.
  const Pause pause =
      handshake.pause(target.tid(), [&](const ucontext_t&) { end(target.handle(), has_unwound); });
  wait_for(has_unwound);
  handshake.stop();
  return pause;
}

void cancel_and_linger(pthread_t thread, const std::atomic<bool>& has_unwound) {
  CHECK(pthread_cancel(thread) == 0);
  usleep(10'000);
  CHECK(!has_unwound);
}

SCENARIO(cancellation_waits_for_the_pause_to_end) {
  CHECK(!handshake.start(patient()));
  CHECK_THAT(end_a_paused_thread(cancel_and_linger), ==, Pause::held);
}

SCENARIO(cancellation_waits_in_ones_own_handler_too) {
  start_with_own_handler();
  CHECK_THAT(end_a_paused_thread(cancel_and_linger), ==, Pause::held);
}

SCENARIO(a_paused_thread_may_exit_from_a_handler) {
  install(SIGUSR1, [](int, siginfo_t*, void*) { pthread_exit(nullptr); });
  CHECK(!handshake.start(patient()));
  const auto make_it_exit = [](pthread_t thread, const std::atomic<bool>& has_unwound) {
    CHECK(pthread_kill(thread, SIGUSR1) == 0);
    wait_for(has_unwound);
  };
  CHECK_THAT(end_a_paused_thread(make_it_exit), ==, Pause::left);
}

SCENARIO(no_request_is_sent_while_the_host_has_the_signal) {
  HandshakeOptions options = patient();
  options.signal = SIGPROF;  // Fatal by default.
  options.answer_timeout = milliseconds(5);
  CHECK(!handshake.start(options));
  const Target target;
  struct sigaction ours {};
  CHECK(sigaction(SIGPROF, nullptr, &ours) == 0);
  signal(SIGPROF, SIG_DFL);
  CHECK_THAT(pause_in_vain(target.tid()), ==, Pause::no_answer);
  static std::atomic<int> received{0};
  signal(SIGPROF, [](int) { ++received; });
  for (int i = 0; i < 20; ++i) CHECK_THAT(pause_in_vain(target.tid()), ==, Pause::no_answer);
  wait_until([] { return received != 0; });
  target.wait_for_a_step();
  // One shows that the handler passes none on, unless the target is held up inside it.
  CHECK_THAT(received.load(), <=, 10);
  CHECK(sigaction(SIGPROF, &ours, nullptr) == 0);
  wait_until([&] { return pause_and_identify(target) == Pause::held; });
}

SCENARIO(a_thread_without_a_trace_has_a_null_first_pc) {
  HandshakeOptions options;
  options.answer_timeout = milliseconds(1);
  CHECK(!handshake.start(options));
  const Target deaf([](Target& self) {
    set_blocked(SIGURG, true);
    self.idle();
  });
  bool was_seen = false;
  CHECK(!handshake.trace_all_threads([&](const ThreadTrace& trace) {
    was_seen |= trace.tid == deaf.tid() && trace.depth == 0 && trace.pcs[0] == nullptr;
  }));
  CHECK(was_seen);
}

SCENARIO(readers_take_turns) {
  start_with_own_handler();
  const Target targets[2];
  int reads = 0;  // Not atomic: ThreadSanitizer checks the turns.
  const auto read_both = [&] {
    for (int round = 0; round < 50; ++round) {
      const Target& target = targets[round % 2];
      const auto read = [&](const ucontext_t& context) { reads += target.owns(context); };
      CHECK_THAT(handshake.pause(target.tid(), read), ==, Pause::held);
    }
  };
  {
    const Thread other(read_both);
    read_both();
  }
  CHECK_THAT(reads, ==, 100);
}

void fork_during_a_read() {
  if (is_thread_sanitized()) skip("ThreadSanitizer starts no thread after such a fork");
  const Target target;
  const Target reader([&](Target& self) {
    handshake.pause(target.tid(), [&](const ucontext_t&) { self.idle(); });
  });
  const auto in_child = [] {
    CHECK_THAT(pause_and_identify(Target()), ==, Pause::held);
    handshake.stop();
  };
  CHECK_THAT(status_of_child(in_child), ==, 0);
}

SCENARIO(fork_with_the_librarys_handler) {
  CHECK(!handshake.start(patient()));
  fork_during_a_read();
}

SCENARIO(fork_with_ones_own_handler) {
  start_with_own_handler();
  fork_during_a_read();
}

SCENARIO(a_sampler_shares_the_signal_and_either_may_stop_first) {
  SamplerOptions options;
  options.source = SampleSource::wall_clock;
  Sampler sampler;
  const Target target;
  const auto wait_for_a_sample = [&] {
    wait_until([&, before = sampler.stats().samples] { return sampler.stats().samples > before; });
  };
  CHECK(!sampler.start(options) && !handshake.start(patient()));
  for (int round = 0; round < 10; ++round) {
    CHECK_THAT(pause_and_identify(target), ==, Pause::held);
    wait_for_a_sample();
  }
  handshake.stop();
  wait_for_a_sample();
  CHECK(!handshake.start(patient()));
  sampler.stop();
  CHECK_THAT(pause_and_identify(target), ==, Pause::held);
}

SCENARIO(every_thread_gives_its_true_trace_even_if_busy) {
  skip_if_handlers_are_wrapped();
  HandshakeOptions options = patient();
  options.runtime.is_busy = [](void*) { return true; };
  CHECK(!handshake.start(options));
  UnwindTables tables;
  CHECK(!tables.refresh().error);
  Chain chains[4];
  std::map<pid_t, const Chain*> unseen{{gettid(), &chains[3]}};
  std::optional<Target> targets[3];
  for (int i = 0; i < 3; ++i) {
    const Target& target =
        targets[i].emplace([&, i](Target& self) { chains[i].run([&] { self.idle(); }); });
    unseen[target.tid()] = &chains[i];
  }
  const auto check = [&](const ThreadTrace& trace) {
    CHECK_THAT(trace.pause, ==, Pause::held);
    CHECK_THAT(trace.stop, ==, Stop::root);
    CHECK(unseen.at(trace.tid)->end_in(trace.pcs, trace.depth) != 0);
    unseen.erase(trace.tid);
  };
  chains[3].run([&] { CHECK(!handshake.trace_all_threads(tables, check)); });
  CHECK(unseen.empty());
  CHECK(handshake.trace_all_threads(tables, check, 0));
}

}  // namespace
}  // namespace sigwalk::test
