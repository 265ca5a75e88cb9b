// The pages that a thread has found loadable since the last forget().
//
// Each word holds the number of a 128 KiB chunk and a bit for each of its 32
// pages, so a handler that interrupts an update sees the old word or the new.
// Words are hashed by chunk and may be evicted: a missing bit costs a probe.
//
// Invariant FRESH: every set bit comes from a probe made after the forget()
// that epoch_ counts.

#ifndef SIGWALK_INTERNAL_MEMORY_PAGE_BITMAP_H_
#define SIGWALK_INTERNAL_MEMORY_PAGE_BITMAP_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class PageBitmap {
 public:
  static constexpr std::size_t kChunkPages = 32;
  static constexpr std::size_t kChunkSize = kChunkPages * kPageSize;

  [[nodiscard]] bool is_of(std::uint64_t epoch) const noexcept {
    return arch::before_branch(epoch_.load()) == epoch;
  }

  // Drops all that was learnt in another epoch.
  void catch_up(std::uint64_t epoch) noexcept {
    if (SIGWALK_INTERNAL_UNLIKELY(!is_of(epoch))) restart(epoch);
  }

  [[gnu::noinline, gnu::cold]] void clear() noexcept {
    for (Word& word : words_) word.store(0, std::memory_order_release);
    streak_.store(0, std::memory_order_release);
  }

  // The end of the known pages from the one at `address` up; that page's start
  // if it is unknown. Looks into no chunk that starts `distance` or more ahead.
  [[nodiscard, gnu::always_inline]] Address known_end(Address address,
                                                      std::size_t distance) const noexcept {
    Address end = page_floor(address);
    do {
      const std::uint64_t ahead = pages_of(end / kChunkSize) >> page_in_chunk(end);
      if (SIGWALK_INTERNAL_UNLIKELY(ahead % 2 == 0)) break;
      end += static_cast<Address>(__builtin_ctzll(~ahead)) * kPageSize;
    } while (end % kChunkSize == 0 && end - address < distance);
    return end;
  }

  // Keeps the known pages at the start of `range` as one word, for streak_end().
  void keep_streak(Range range) noexcept {
    const Address low = page_floor(range.low);
    const auto streak = [&] {
      const Address size = lesser(page_ceil(range.high) - low, kMaxStreakSize);
      const Address end = lesser(known_end(low, size), low + size);
      return end | (end - low) / kPageSize;
    };
    if (streak_.load(std::memory_order_relaxed) == streak()) return;
    // Marked as in learn(). This mark reads as a streak of no pages.
    std::uint64_t mark = frame_address() * kPageSize;
    streak_.exchange(mark);
    streak_.compare_exchange_strong(mark, streak());
  }

  // The end of the kept streak, or 0 if `address` is not in it.
  [[nodiscard, gnu::always_inline]] Address streak_end(Address address) const noexcept {
    const std::uint64_t streak = streak_.load(std::memory_order_relaxed);
    const Address end = page_floor(streak);
    const Address pages_above = arch::before_branch((end - 1 - address) / kPageSize);
    return SIGWALK_INTERNAL_LIKELY(pages_above < streak % kPageSize) ? end : 0;
  }

  // Remembers and returns probe(page, n): how many pages in a row are loadable.
  // n is `count`, or less at the end of a chunk.
  template <class Prober>
  std::size_t learn(Address page, std::size_t count, Prober probe) noexcept {
    const Address chunk = page / kChunkSize;
    count = lesser(count, kChunkPages - page_in_chunk(page));
    if (chunk >= kChunkLimit) return probe(page, count);

    // A forget() and a nested walk may come between the probe and the store. To
    // keep FRESH, mark the word first and store only if the mark is still there.
    // No two live walks have the same mark, and an abandoned one is evicted.
    Word& word = word_for(chunk);
    std::uint64_t mark = kMarked | frame_address();
    std::uint64_t value = word.exchange(mark);
    const std::size_t loadable = probe(page, count);
    if (loadable != 0) {
      if (value >> kChunkPages != chunk) value = chunk << kChunkPages;
      value |= ((std::uint64_t{1} << loadable) - 1) << page_in_chunk(page);
    }
    // Putting back another walk's mark would revive it.
    word.compare_exchange_strong(mark, (value & kMarked) != 0 ? 0 : value);
    return loadable;
  }

 private:
  using Word = std::atomic<std::uint64_t>;

  static constexpr std::uint32_t kHomes = 53;  // Prime: stacks lie powers of two apart.
  static constexpr std::uint32_t kWays = 4;
  static constexpr std::uint64_t kMarked = std::uint64_t{1} << 63;
  static constexpr Address kChunkLimit = kMarked >> kChunkPages;

  // What the low bits of streak_ can count, which is more than the words can hold.
  static constexpr std::size_t kMaxStreakSize = (kPageSize - 1) * kPageSize;

  static constexpr std::size_t page_in_chunk(Address address) noexcept {
    return address / kPageSize % kChunkPages;
  }

  static constexpr std::size_t home_of(Address chunk) noexcept {
    // Like chunk % kHomes, it gives neighbours different homes, but it is cheaper.
    return std::uint64_t{static_cast<std::uint32_t>(chunk * (0xffffffff / kHomes + 1))} * kHomes >>
           32;
  }

  [[gnu::noinline, gnu::cold]] void restart(std::uint64_t epoch) noexcept {
    clear();
    epoch_.store(epoch);
  }

  [[nodiscard, gnu::always_inline]] std::uint64_t pages_of(Address chunk) const noexcept {
    if (chunk >= kChunkLimit) return 0;
    const Word* const ways = &words_[home_of(chunk)];
    for (std::size_t way = 0; way < kWays; ++way) {
      const std::uint64_t value = ways[way].load(std::memory_order_relaxed);
      if (SIGWALK_INTERNAL_LIKELY(value >> kChunkPages == chunk)) {
        return static_cast<std::uint32_t>(value);
      }
    }
    return 0;
  }

  Word& word_for(Address chunk) noexcept {
    Word* const ways = &words_[home_of(chunk)];
    Word* unused = nullptr;
    for (std::size_t way = 0; way < kWays; ++way) {
      const std::uint64_t value = ways[way].load(std::memory_order_relaxed);
      if (value >> kChunkPages == chunk) return ways[way];
      if (value == 0 && unused == nullptr) unused = &ways[way];
    }
    if (unused != nullptr) return *unused;
    return ways[evictions_.fetch_add(1, std::memory_order_relaxed) % kWays];
  }

  // Stored after the words are cleared and loaded before they are read. That
  // orders them for a handler on this thread, and for a thread that has taken
  // over this one's slot in the table.
  std::atomic<std::uint64_t> epoch_{0};
  // Picks victims in turn; orders nothing.
  std::atomic<std::uint32_t> evictions_{0};
  // Each stands alone, so lookups are relaxed. clear() releases the forget()
  // that it saw, and learn() acquires it before probing, in a handler or not.
  Word words_[kHomes + kWays - 1] = {};
  // The end of the streak, with its count of pages in the low bits. Ordered as words_,
  // and cleared after them.
  Word streak_{0};
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_PAGE_BITMAP_H_
