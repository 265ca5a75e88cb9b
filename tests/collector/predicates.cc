// Which is_busy holds. A sample comes at each instruction of one call into a collector, and makes
// such a call itself unless the predicate forbids it.

#include <sys/wait.h>

#include <atomic>
#include <mutex>

#include <sigwalk/collector.h>

#include "tests/collector/target.h"

namespace sigwalk::test {
namespace {

constexpr int kDeadlocked = 42;

// Like most, this collector has a second lock, with which it finds the heap.
std::mutex heaps_lock;
std::mutex heap_lock;
std::atomic<bool> holds_heap_lock{false};
std::atomic<bool> is_calling_collector{false};

void use_heap() {
  {
    const std::lock_guard finding(heaps_lock);
    heap_lock.lock();
  }
  holds_heap_lock = true;
  holds_heap_lock = false;
  heap_lock.unlock();
}

bool is_taken(std::mutex& lock) { return !std::unique_lock(lock, std::try_to_lock); }

int status_of_sampling_with(bool (*is_busy)(void*)) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  single_step([] {}, [] {});  // It skips the scenario if it has to.
  return status_of_child([&] {
    int taken = 0;
    const auto sample = [&] {
      if (collector_is_busy({nullptr, is_busy}, interrupted())) return;
      // There is one thread, so whoever holds a lock is waiting for this handler to return.
      if (is_taken(heaps_lock) || is_taken(heap_lock)) _exit(kDeadlocked);
      use_heap();
      ++taken;
    };
    const auto call_collector = [] {
      is_calling_collector = true;
      use_heap();
      is_calling_collector = false;
    };
    single_step(call_collector, sample);
    CHECK_THAT(taken, >, 0);
  });
}

SCENARIO_ONCE(a_predicate_that_tries_the_lock_deadlocks) {
  CHECK_THAT(status_of_sampling_with([](void*) { return is_taken(heap_lock); }), ==,
             W_EXITCODE(kDeadlocked, 0));
}

SCENARIO_ONCE(a_flag_that_is_set_under_the_lock_deadlocks) {
  CHECK_THAT(status_of_sampling_with([](void*) { return holds_heap_lock.load(); }), ==,
             W_EXITCODE(kDeadlocked, 0));
}

SCENARIO_ONCE(a_flag_around_the_whole_call_holds) {
  CHECK_THAT(status_of_sampling_with([](void*) { return is_calling_collector.load(); }), ==, 0);
}

}  // namespace
}  // namespace sigwalk::test
