// Ways to wait that need no descriptor, no set-up and no cancellation point.

#ifndef SIGWALK_LIB_OS_FUTEX_H_
#define SIGWALK_LIB_OS_FUTEX_H_

#include <linux/futex.h>

#include <atomic>
#include <climits>
#include <cstdint>

#include "lib/os/clock.h"

namespace sigwalk::internal {

// Wakes those who wait for a condition. A signal handler may ring it or wait for it.
class Bell {
 public:
  // Call it after making someone's condition true.
  void ring() noexcept {
    rings_.fetch_add(1);
    if (sleepers_.load() == 0) return;
    arch::system_call(SYS_futex, address_of(&rings_), FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  // False if the deadline came first.
  template <class Condition>
  bool wait_until(nanoseconds deadline, Condition condition) {
    const timespec limit = to_timespec(deadline);
    for (;;) {
      const std::uint32_t seen = rings_.load();
      if (condition()) return true;
      sleepers_.fetch_add(1);
      const long result =
          arch::system_call(SYS_futex, address_of(&rings_), FUTEX_WAIT_BITSET_PRIVATE, seen,
                            address_of(&limit), 0, FUTEX_BITSET_MATCH_ANY);
      sleepers_.fetch_sub(1);
      if (result != 0 && now() >= deadline) return condition();
    }
  }

 private:
  // A ringer raises rings_ and then loads sleepers_; a waiter raises sleepers_, and then the
  // kernel loads rings_. So one sees the other, whether each is a thread or a handler.
  std::atomic<std::uint32_t> rings_{0};
  std::atomic<std::uint32_t> sleepers_{0};
};

// A mutex that knows its holder at every instruction. A host's signal handler may fork or exit
// while its thread holds one of ours, and with std::mutex we would then wait for ourselves.
class Lock {
 public:
  bool try_lock_until(nanoseconds deadline) noexcept {
    return released_.wait_until(deadline, [&] {
      Address nobody = 0;
      return holder_.compare_exchange_strong(nobody, arch::thread_pointer());
    });
  }
  void lock() noexcept { try_lock_until(nanoseconds::max()); }

  // The child of a fork may call it for a holder that is gone.
  void unlock() noexcept {
    holder_.store(0);
    released_.ring();
  }

  [[nodiscard]] bool is_mine() const noexcept { return holder_.load() == arch::thread_pointer(); }
  [[nodiscard]] bool is_free() const noexcept { return holder_.load() == 0; }

 private:
  // A thread pointer. It passes what the lock guards from each holder to the next.
  std::atomic<Address> holder_{0};
  Bell released_;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_FUTEX_H_
