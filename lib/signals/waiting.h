// Clocks and waits that a signal handler may use. Every wait has a deadline.

#ifndef SIGWALK_LIB_SIGNALS_WAITING_H_
#define SIGWALK_LIB_SIGNALS_WAITING_H_

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <climits>
#include <cstdint>
#include <ctime>
#include <thread>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

using std::chrono::nanoseconds;

constexpr timespec to_timespec(nanoseconds time) {
  return {time.count() / 1'000'000'000, time.count() % 1'000'000'000};
}

// 0 if the clock's thread is gone.
inline nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  arch::system_call(SYS_clock_gettime, static_cast<Address>(clock), address_of(&time));
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

inline nanoseconds now() { return read_clock(CLOCK_MONOTONIC); }

// As pthread_getcpuclockid makes it, which needs a pthread_t.
constexpr clockid_t cpu_clock_of(pid_t tid) {
  return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3 | 6);
}

// For handlers to leave something that is to be freed. Not itself for handlers.
inline bool wait_until_none(const std::atomic<int>& handlers) {
  const nanoseconds deadline = now() + std::chrono::seconds(2);
  while (handlers.load() != 0) {
    if (now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

class Bell {
 public:
  // Call it after making someone's condition true.
  void ring() {
    rings_.fetch_add(1);
    arch::system_call(SYS_futex, address_of(&rings_), FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  // False if the deadline came first.
  template <class Condition>
  bool wait_until(nanoseconds deadline, Condition condition) {
    const timespec limit = to_timespec(deadline);
    for (;;) {
      const std::uint32_t seen = rings_.load();
      if (condition()) return true;
      const long result =
          arch::system_call(SYS_futex, address_of(&rings_), FUTEX_WAIT_BITSET_PRIVATE, seen,
                            address_of(&limit), 0, FUTEX_BITSET_MATCH_ANY);
      if (result != 0 && now() >= deadline) return condition();
    }
  }

 private:
  // Loaded before the condition and raised after it changes, so no ring is missed,
  // by a thread or by a handler.
  std::atomic<std::uint32_t> rings_{0};
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_SIGNALS_WAITING_H_
