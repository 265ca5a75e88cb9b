// Reports keep their state in static memory, since a crash may come from running out of any other.
// So they take turns. A turn is not one of the library's locks: handlers take it, no one waits for
// it without a deadline, and the child of a fork takes it from whoever had it in the parent.

#ifndef SIGWALK_LIB_CRASH_TURN_H_
#define SIGWALK_LIB_CRASH_TURN_H_

#include <atomic>
#include <chrono>
#include <cstdint>

#include "lib/os/futex.h"
#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/os/system_calls.h"

namespace sigwalk::internal {

// How long any thread waits for another's report to end.
inline constexpr std::chrono::seconds kLongestReport{30};

// The process's id, and `detail` below it. What the parent of a fork has stored is thus told from
// the child's own.
inline std::uint64_t stamped(std::uint32_t detail) noexcept {
  return static_cast<std::uint64_t>(os::process_id()) << 32 | detail;
}
inline bool is_of_this_process(std::uint64_t stamp) noexcept {
  return stamp >> 32 == static_cast<std::uint64_t>(os::process_id());
}

inline std::uint64_t stamped_thread_id() noexcept {
  return stamped(static_cast<std::uint32_t>(os::thread_id()));
}

class Turn {
 public:
  // While it waits, it calls `meanwhile` every millisecond. False if the wait came to nothing, or
  // the caller has the turn already.
  bool take(Callback<void()> meanwhile) noexcept {
    if (is_mine()) return false;
    const auto try_to_take = [&] {
      std::uint64_t seen = holder_.load();
      return !is_of_this_process(seen) &&
             holder_.compare_exchange_strong(seen, stamped_thread_id());
    };
    const nanoseconds deadline = now() + kLongestReport;
    while (!released_.wait_until(now() + std::chrono::milliseconds(1), try_to_take)) {
      if (now() >= deadline) return false;
      meanwhile();
    }
    return true;
  }

  void release() noexcept {
    holder_.store(0);
    released_.ring();
  }

  void wait_for_others() noexcept {
    released_.wait_until(now() + kLongestReport,
                         [&] { return is_mine() || !is_of_this_process(holder_.load()); });
  }

  [[nodiscard]] bool is_mine() const noexcept { return holder_.load() == stamped_thread_id(); }

 private:
  // It passes the reports' memory from each holder to the next, whether thread or handler.
  std::atomic<std::uint64_t> holder_{0};
  Bell released_;
};

inline Turn report_turn;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_TURN_H_
