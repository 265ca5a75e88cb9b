// Without a report, a crash ends the process at once. With one, a thread that was not stopped has
// time to call exit(), and so to hide the crash behind another status. It must wait for the crash.

#ifndef SIGWALK_LIB_CRASH_PENDING_CRASH_H_
#define SIGWALK_LIB_CRASH_PENDING_CRASH_H_

#include <atomic>
#include <chrono>
#include <cstdint>

#include "lib/crash/turn.h"
#include "lib/os/futex.h"

namespace sigwalk::internal {

class PendingCrash {
 public:
  // It may have to wait for one report before it writes its own.
  void begin() noexcept {
    end_.store(now() + 2 * kLongestReport);
    thread_.store(stamped_thread_id());
  }

  // Nobody tells us whether the next handler recovers, so it gets a head start.
  void hand_over() noexcept {
    end_.store(now() + std::chrono::seconds(1));
    changed_.ring();
  }

  void wait_unless_mine() noexcept {
    const std::uint64_t thread = thread_.load();
    if (!is_of_this_process(thread) || thread == stamped_thread_id()) return;
    for (nanoseconds end = end_.load(); now() < end; end = end_.load())
      changed_.wait_until(end, [&] { return end_.load() != end; });
  }

 private:
  // Of the latest crash. Storing the thread releases the end to waiters, on any thread.
  std::atomic<std::uint64_t> thread_{0};
  std::atomic<nanoseconds> end_{nanoseconds::zero()};
  Bell changed_;
};

inline PendingCrash pending_crash;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_PENDING_CRASH_H_
