// Per-thread state for shared objects: a slot in a table keyed by the thread
// pointer. Dynamic TLS and pthread keys both allocate on first use.
//
// No one tells the table that a thread has ended, so a new thread may evict any
// other, even in mid-walk. That is safe because a slot holds no bounds, only
// facts about pages that are as true for one thread as for another.

#ifndef SIGWALK_INTERNAL_MEMORY_TABLE_TLS_H_
#define SIGWALK_INTERNAL_MEMORY_TABLE_TLS_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/page_bitmap.h"
#include "sigwalk/internal/memory/stack_source.h"
#include "sigwalk/internal/memory/thread.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace table_tls {

template <std::size_t Buckets, std::size_t Ways>
class ThreadTable {
 public:
  [[gnu::always_inline]] Thread current() noexcept {
    const Address thread_pointer = arch::thread_pointer();
    const std::size_t first = bucket_of(thread_pointer) * Ways;
    for (std::size_t index = first; index < first + Ways; ++index) {
      const std::uint64_t owner = owners_[index].load(std::memory_order_acquire);
      if (SIGWALK_INTERNAL_LIKELY(owner >> kSourceBits == thread_pointer)) {
        return open(slots_[index], static_cast<StackSource>(owner), thread_pointer);
      }
    }
    const StackSource source = find_stack_source();
    return open(claim(first, source, thread_pointer), source, thread_pointer);
  }

 private:
  struct Slot {
    // Of the stack that `pages` was filled on. Stored after `pages` is cleared,
    // which releases that to a handler on this thread.
    std::atomic<Address> stack_base{0};
    PageBitmap pages;
  };
  static_assert(sizeof(Slot) + sizeof(std::uint64_t) <= kMaxThreadStateSize);

  static constexpr int kSourceBits = 16;

  static constexpr std::size_t bucket_of(Address thread_pointer) noexcept {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return (thread_pointer * kGoldenRatio >> 40) % Buckets;
  }

  // Thread pointers get reused, perhaps on top of a different stack.
  [[gnu::always_inline]] static Thread open(Slot& slot, StackSource source,
                                            Address thread_pointer) noexcept {
    const Range stack = stack_block(source, thread_pointer);
    if (is_in_descriptor(source) &&
        SIGWALK_INTERNAL_UNLIKELY(slot.stack_base.load(std::memory_order_acquire) != stack.low)) {
      slot.pages.clear();
      slot.stack_base.store(stack.low, std::memory_order_release);
    }
    return {source, stack, &slot.pages};
  }

  // Two threads may pick the same slot; the loser claims another next time.
  [[gnu::noinline]] Slot& claim(std::size_t first, StackSource source,
                                Address thread_pointer) noexcept {
    std::size_t index = first;
    while (index < first + Ways && owners_[index].load(std::memory_order_relaxed) != 0) ++index;
    if (index == first + Ways) {
      index = first + evictions_.fetch_add(1, std::memory_order_relaxed) % Ways;
    }
    slots_[index].pages.clear();
    // A thread pointer too wide to store would pass for a narrower one.
    if (thread_pointer >> (64 - kSourceBits) == 0) {
      owners_[index].store(thread_pointer << kSourceBits | static_cast<std::uint16_t>(source),
                           std::memory_order_release);
    }
    return slots_[index];
  }

  // A thread pointer and its StackSource in one word, so that neither is seen
  // without the other. A store releases the cleared slot and main_stack's bounds
  // to handlers on the owner's thread.
  alignas(64) std::atomic<std::uint64_t> owners_[Buckets * Ways] = {};
  // Picks victims in turn; orders nothing.
  std::atomic<std::size_t> evictions_{0};
  Slot slots_[Buckets * Ways] = {};
};

// Only the pages that threads touch take up memory.
inline ZeroFilled<ThreadTable<512, 8>> thread_table;

[[gnu::always_inline]] inline Thread current_thread() noexcept { return thread_table->current(); }

}  // namespace table_tls
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_TABLE_TLS_H_
