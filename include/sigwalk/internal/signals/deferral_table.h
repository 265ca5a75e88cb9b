// The threads that are inside a DeferSamples scope, by thread pointer. TLS will not
// do, for the reasons in table_tls.h, and nor will that table, which forgets.

#ifndef SIGWALK_INTERNAL_SIGNALS_DEFERRAL_TABLE_H_
#define SIGWALK_INTERNAL_SIGNALS_DEFERRAL_TABLE_H_

#include <sys/syscall.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

struct alignas(64) Deferral {
  // Taking it acquires, and giving it up releases, the other fields between threads.
  std::atomic<Address> owner;
  // These two are shared only with handlers on the owner's thread, so they are
  // relaxed, and ordered against those and the scope's body by signal fences.
  std::atomic<bool> is_open;
  std::atomic<std::uint64_t> blocked_signals;
};

class DeferralTable {
 public:
  // The calling thread's open scope, or null.
  Deferral* find() noexcept {
    const Address self = arch::thread_pointer();
    const std::size_t home = home_of(self);
    const std::size_t reach = reach_.load(std::memory_order_relaxed);
    for (std::size_t distance = 0; distance <= reach; ++distance) {
      Deferral& slot = slots_[(home + distance) % kSlots];
      if (slot.owner.load(std::memory_order_relaxed) == self &&
          slot.is_open.load(std::memory_order_relaxed)) {
        return &slot;
      }
    }
    return nullptr;
  }

  // With every slot taken, it waits for another thread's scope to end.
  Deferral& open() noexcept {
    const Address self = arch::thread_pointer();
    const std::size_t home = home_of(self);
    std::size_t distance = 0;
    while (SIGWALK_INTERNAL_UNLIKELY(!take(slots_[(home + distance) % kSlots], self))) {
      distance = (distance + 1) % kSlots;
      if (distance == 0) arch::system_call(SYS_sched_yield);
    }
    for (std::size_t reach = reach_.load(std::memory_order_relaxed);
         reach < distance && !reach_.compare_exchange_weak(reach, distance);) {
    }
    Deferral& slot = slots_[(home + distance) % kSlots];
    slot.is_open.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return slot;
  }

  // Returns the signals that handlers blocked meanwhile.
  static std::uint64_t close(Deferral& slot) noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    slot.is_open.store(false, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const std::uint64_t blocked = slot.blocked_signals.load(std::memory_order_relaxed);
    slot.blocked_signals.store(0, std::memory_order_relaxed);
    slot.owner.store(0, std::memory_order_release);
    return blocked;
  }

 private:
  static constexpr std::size_t kSlots = 16384;

  static constexpr std::size_t home_of(Address thread_pointer) noexcept {
    return (thread_pointer * 0x9e3779b97f4a7c15 >> 40) % kSlots;
  }

  static bool take(Deferral& slot, Address self) noexcept {
    Address nobody = 0;
    return slot.owner.compare_exchange_strong(nobody, self, std::memory_order_acquire);
  }

  // The furthest that a scope has been from its home. A thread looks only for its
  // own, and has raised this before, so it orders nothing.
  std::atomic<std::size_t> reach_;
  Deferral slots_[kSlots];
};

inline namespace SIGWALK_INTERNAL_STATE_SCOPE {
SIGWALK_INTERNAL_STATE inline ZeroFilled<DeferralTable> deferrals;
}  // namespace SIGWALK_INTERNAL_STATE_SCOPE

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_SIGNALS_DEFERRAL_TABLE_H_
