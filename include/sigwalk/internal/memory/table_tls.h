// Per-thread state for shared objects: a slot in a table keyed by the thread
// pointer. Dynamic TLS and pthread keys both allocate on first use.
//
// No one tells the table that a thread has ended, so a new thread may evict any
// other, even in mid-walk. That is safe because bounds never come from a slot. What
// it says of pages is believed only inside the stack of the live descriptor.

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
inline namespace SIGWALK_INTERNAL_REVISION {
inline namespace table_tls {

template <std::size_t Buckets, std::size_t Ways>
class ThreadTable {
 public:
  // Makes no call. A thread without a slot of its own has an empty stack.
  [[gnu::always_inline]] Thread current_if_known() noexcept {
    const Address thread_pointer = arch::thread_pointer();
    const std::size_t first = bucket_of(thread_pointer) * Ways;
    for (std::size_t index = first; index < first + Ways; ++index) {
      const std::uint64_t owner = owners_[index].load(std::memory_order_acquire);
      if (SIGWALK_INTERNAL_UNLIKELY(owner >> kSourceBits != thread_pointer)) continue;
      const auto source = static_cast<StackSource>(owner);
      const Range stack = stack_block(source, thread_pointer);
      // Thread pointers get reused, perhaps on top of a different stack.
      if (SIGWALK_INTERNAL_UNLIKELY(is_in_descriptor(source) &&
                                    slots_[index].stack_base.load(std::memory_order_acquire) !=
                                        stack.low)) {
        break;
      }
      return {source, stack, &slots_[index].pages};
    }
    return {StackSource::not_sought, {}, nullptr};
  }

  [[gnu::always_inline]] Thread current() noexcept {
    const Thread thread = current_if_known();
    return SIGWALK_INTERNAL_LIKELY(thread.pages != nullptr) ? thread : claim();
  }

 private:
  struct alignas(kMaxThreadStateSize) Slot {
    // Of the stack that `pages` was filled on. Stored after `pages` is cleared,
    // which releases that to a handler on this thread.
    std::atomic<Address> stack_base{0};
    PageBitmap pages;
  };
  static_assert(sizeof(Slot) == kMaxThreadStateSize);

  static constexpr int kSourceBits = 16;

  static constexpr std::size_t bucket_of(Address thread_pointer) noexcept {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return (thread_pointer * kGoldenRatio >> 40) % Buckets;
  }

  // The slot that this thread pointer had before, else a free one, else any.
  std::size_t index_for(Address thread_pointer) noexcept {
    const std::size_t first = bucket_of(thread_pointer) * Ways;
    for (std::size_t index = first; index < first + Ways; ++index) {
      const std::uint64_t owner = owners_[index].load(std::memory_order_relaxed);
      if (owner == 0 || owner >> kSourceBits == thread_pointer) return index;
    }
    return first + evictions_.fetch_add(1, std::memory_order_relaxed) % Ways;
  }

  // Two threads may pick the same slot; the loser claims another next time.
  [[gnu::noinline]] Thread claim() noexcept {
    const Address thread_pointer = arch::thread_pointer();
    const StackSource source = find_stack_source();
    const Range stack = stack_block(source, thread_pointer);
    const std::size_t index = index_for(thread_pointer);
    Slot& slot = slots_[index];
    slot.pages.clear();
    slot.stack_base.store(stack.low, std::memory_order_release);
    // A thread pointer too wide to store would pass for a narrower one.
    if (thread_pointer >> (64 - kSourceBits) == 0) {
      owners_[index].store(thread_pointer << kSourceBits | static_cast<std::uint16_t>(source),
                           std::memory_order_release);
    }
    return {source, stack, &slot.pages};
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

// Makes no call. An evicted thread may have left a streak of its own stack in this slot, so
// the streak is believed only inside the stack of the live descriptor.
[[gnu::always_inline]] inline WarmThread warm_thread(Address own_sp) noexcept {
  const auto [source, stack, pages] = thread_table->current_if_known();
  if (SIGWALK_INTERNAL_UNLIKELY(!stack.contains(own_sp))) return {nullptr, 0};
  return {pages, stack.high};
}

[[gnu::always_inline]] inline Thread current_thread() noexcept { return thread_table->current(); }

}  // namespace table_tls
}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_TABLE_TLS_H_
