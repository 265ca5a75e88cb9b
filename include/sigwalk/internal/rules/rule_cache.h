// The rules of recent pcs, a word each, so that the hot loop neither reads a module nor searches
// a table.

#ifndef SIGWALK_INTERNAL_RULES_RULE_CACHE_H_
#define SIGWALK_INTERNAL_RULES_RULE_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/rules/short_rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Two-way associative. A key is one more than the address of the instruction,
// as a return address is, or an alias of that. Its set and its tag together determine it.
class RuleCache {
 public:
  // An empty word would say kFrameRecord of some lower keys, so none of them is cached.
  static constexpr Address kLowestKey = Address{1} << 17;

  // A word whose bits are a ShortRule, if matches() says so.
  [[nodiscard, gnu::always_inline]] std::uint64_t word(Address key,
                                                       std::size_t way) const noexcept {
    return words_[way][set_of(key)].load(std::memory_order_relaxed);
  }

  static constexpr std::uint64_t word_for(Address key, std::uint64_t rule) noexcept {
    return tag_of(key) << ShortRule::kBits | rule;
  }

  static constexpr bool matches(std::uint64_t word, Address key) noexcept {
    return word >> ShortRule::kBits == tag_of(key);
  }

  [[nodiscard]] std::optional<std::uint64_t> find(Address key) const noexcept {
    if (key < kLowestKey) return std::nullopt;
    for (std::size_t way = 0; way < kWays; ++way) {
      const std::uint64_t found = word(key, way);
      if (matches(found, key)) return found ^ word_for(key, 0);
    }
    return std::nullopt;
  }

  void insert(Address key, std::uint64_t rule) noexcept {
    const std::uint64_t fresh = word_for(key, rule);
    if (key < kLowestKey || !matches(fresh, key)) return;
    // The first way is the faster.
    const std::size_t way = word(key, 0) == 0 ? 0 : word(key, 1) == 0 ? 1 : victim();
    words_[way][set_of(key)].store(fresh);
  }

  void erase(Address key) noexcept {
    for (auto& way : words_) way[set_of(key)].store(0);
  }

  // Writes to no page that is still untouched.
  void clear() noexcept {
    for (auto& way : words_) {
      for (std::atomic<std::uint64_t>& word : way) {
        if (word.load() != 0) word.store(0, std::memory_order_relaxed);
      }
    }
  }

 private:
  static constexpr int kSetBits = 15;
  static constexpr std::size_t kSets = std::size_t{1} << kSetBits;
  static constexpr std::size_t kWays = 2;

  // A set for every four bytes of code, in order: calls within 128 KiB hardly ever
  // collide, and neighbours share a cache line. A hash would lose both.
  static constexpr Address kBytesPerSet = 4;
  static_assert(kLowestKey == kSets * kBytesPerSet);
  static constexpr std::size_t set_of(Address key) noexcept { return key / kBytesPerSet % kSets; }

  // The bits below the set's are folded into two that the set already gives.
  static constexpr Address tag_of(Address key) noexcept {
    return (key >> kSetBits) ^ (key % kBytesPerSet);
  }

  std::size_t victim() noexcept {
    return evictions_.fetch_add(1, std::memory_order_relaxed) % kWays;
  }

  // Each stands alone, so lookups are relaxed, in handlers and out. insert() and
  // the loads in clear() are sequentially consistent: see Pin::remember().
  std::atomic<std::uint64_t> words_[kWays][kSets];
  // Picks victims in turn; orders nothing.
  std::atomic<std::size_t> evictions_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_RULE_CACHE_H_
