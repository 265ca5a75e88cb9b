// The rules of recent pcs, a word each, so that the hot loop neither searches a
// table nor has to keep one from being freed.

#ifndef SIGWALK_INTERNAL_TABLES_RULE_CACHE_H_
#define SIGWALK_INTERNAL_TABLES_RULE_CACHE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/tables/rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// The common rules, in 29 bits:
//   cfa = (from_fp ? fp : sp) + size,  pc' = [cfa - pc_depth],  fp' = [cfa - pc_depth - fp_gap]
// where an fp_gap of 0 leaves fp as it is.
struct ShortRule {
  static constexpr int kBits = 29;

  // The frame record's rule is 0, which makes it the cheapest to test for. The
  // others have size 0, and so lead to no caller if they are applied.
  static constexpr std::uint64_t kFrameRecord = 0;
  static constexpr std::uint64_t kNone = 1 << 16;
  static constexpr std::uint64_t kRoot = 2 << 16;
  static constexpr std::uint64_t kSignal = 3 << 16;

  // Higher bits are ignored.
  std::uint64_t bits;

  [[nodiscard]] constexpr bool from_fp() const noexcept { return (bits & 1) != 0; }
  [[nodiscard]] constexpr Address size() const noexcept { return bits & 0xfff8; }
  [[nodiscard]] constexpr Address pc_depth() const noexcept {
    return arch::kHasLinkRegister ? (bits >> 16 & 0xff) * kWordSize + kWordSize : kWordSize;
  }
  [[nodiscard]] constexpr Address fp_gap() const noexcept {
    return (bits >> 24 & 0x1f) * kWordSize;
  }

  static constexpr std::optional<std::uint64_t> of(const Rule& rule) noexcept {
    // Without a link register, the frame record gives all that a rule would.
    if (rule.kind == Rule::Kind::none) return arch::kHasLinkRegister ? kNone : kFrameRecord;
    if (rule.kind == Rule::Kind::root) return kRoot;
    if (rule.kind == Rule::Kind::signal) return kSignal;
    const bool from_fp = rule.base == arch::kDwarfFp;
    const bool saves_fp = rule.fp_where == Rule::Where::at_cfa;
    const bool keeps_fp = rule.fp_where == Rule::Where::in_register && rule.fp == arch::kDwarfFp;
    if (rule.kind != Rule::Kind::offset || rule.pc_where != Rule::Where::at_cfa ||
        !(from_fp || rule.base == arch::kDwarfSp) || !(saves_fp || keeps_fp)) {
      return std::nullopt;
    }
    const Address size = plus(0, rule.offset);
    const Address pc_depth = 0 - plus(0, rule.pc);
    const Address fp_gap = saves_fp ? plus(0, rule.pc) - plus(0, rule.fp) : 0;
    if (from_fp && size == 2 * kWordSize && pc_depth == kWordSize && fp_gap == kWordSize) {
      return kFrameRecord;
    }
    const ShortRule packed{(from_fp ? 1U : 0U) | (size & 0xfff8) |
                           ((pc_depth / kWordSize - 1) & 0xff) << 16 |
                           (fp_gap / kWordSize & 0x1f) << 24};
    const bool fits =
        packed.size() == size && packed.pc_depth() == pc_depth && packed.fp_gap() == fp_gap;
    if (!fits || size == 0 || saves_fp != (fp_gap != 0)) return std::nullopt;
    return packed.bits;
  }
};

// Two-way associative. A key is one more than the address of the instruction,
// as a return address is. Its set and its tag together determine it.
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

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_TABLES_RULE_CACHE_H_
