// The registry never touches the stacks that it holds, so these are made up.

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include "sigwalk/internal/memory/range_registry.h"
#include "tests/unit/support/choices.h"
#include "tests/unit/support/process_memory.h"

namespace sigwalk::internal {

static bool operator==(Range a, Range b) { return a.low == b.low && a.high == b.high; }

namespace {

using Entry = StackRegistry::Entry;

constexpr Address kPoolBase = 0x7f0000000000;
constexpr Address kSize = Address{64} << 10;

// Static, as in the library: entries are never freed. Each test leaves it empty.
StackRegistry registry;

TEST(Registry, FindsAStackFromItsFirstByteToItsLast) {
  for (const Address size : {Address{1}, Address{2}, kSize - 1, kSize, kSize + 1, kPoolBase}) {
    for (const Address low : {kPoolBase - 1, kPoolBase, kPoolBase + 1}) {
      SCOPED_TRACE(testing::Message() << size << " bytes at " << low);
      const Range stack{low, low + size};
      Entry* const entry = registry.add(stack);
      EXPECT_EQ(registry.find(stack.low - 1), Range{});
      EXPECT_EQ(registry.find(stack.low), stack);
      EXPECT_EQ(registry.find(stack.high - 1), stack);
      EXPECT_EQ(registry.find(stack.high), Range{});
      registry.remove(*entry);
      EXPECT_EQ(registry.find(stack.low), Range{});
    }
  }
}

TEST(Registry, OverlappingStacksEachLastUntilTheirOwnRemoval) {
  const Range outer{kPoolBase, kPoolBase + 4 * kSize};
  const Range inner{kPoolBase + kSize, kPoolBase + 2 * kSize};
  Entry* const first = registry.add(outer);
  Entry* const twin = registry.add(outer);
  Entry* const nested = registry.add(inner);
  registry.remove(*first);
  EXPECT_EQ(registry.find(outer.low), outer);
  registry.remove(*twin);
  EXPECT_EQ(registry.find(outer.low), Range{});
  EXPECT_EQ(registry.find(inner.low), inner);
  registry.remove(*nested);
  EXPECT_EQ(registry.find(inner.low), Range{});
}

TEST(Registry, ReusesTheEntryOfARemovedStack) {
  Entry* const first = registry.add({kPoolBase, kPoolBase + kSize});
  registry.remove(*first);
  Entry* const second = registry.add({kSize, 5 * kSize});
  EXPECT_EQ(second, first);
  registry.remove(*second);
}

// The registry beside a plain list of the same stacks.
class ListedStacks {
 public:
  ~ListedStacks() {
    while (size() != 0) remove(0);
  }

  [[nodiscard]] std::size_t size() const { return stacks_.size(); }

  void add(Range stack) { stacks_.push_back({stack, registry.add(stack)}); }

  Range remove(std::size_t index) {
    const Listed removed = stacks_[index];
    stacks_[index] = stacks_.back();
    stacks_.pop_back();
    registry.remove(*removed.entry);
    return removed.range;
  }

  [[nodiscard]] bool agree_at(Address address) const {
    const Range found = registry.find(address);
    const auto holds = [&](const Listed& stack) { return stack.range.contains(address); };
    const auto is_found = [&](const Listed& stack) { return holds(stack) && stack.range == found; };
    return found.empty() ? std::none_of(stacks_.begin(), stacks_.end(), holds)
                         : std::any_of(stacks_.begin(), stacks_.end(), is_found);
  }

 private:
  struct Listed {
    Range range;
    Entry* entry;
  };

  std::vector<Listed> stacks_;
};

TEST(Registry, AgreesWithAPlainList) {
  for (std::uint32_t seed = 0; seed < 200; ++seed) {
    Choices choices = Choices::from_seed(seed, 2000);
    const Address spread = Address{16} << choices.below(36);
    ListedStacks stacks;
    while (!choices.exhausted()) {
      Range changed;
      if (stacks.size() != 0 && choices.below(5) < 2) {
        changed = stacks.remove(choices.below(stacks.size()));
      } else {
        changed.low = 1 + choices.below(spread);
        changed.high = changed.low + 1 + choices.below(1 + (spread >> choices.below(12)));
        stacks.add(changed);
      }
      for (const Address address : {changed.low - 1, changed.low, changed.high - 1, changed.high,
                                    choices.below(2 * spread)}) {
        ASSERT_TRUE(stacks.agree_at(address)) << "seed " << seed << ", address " << address;
      }
    }
  }
}

TEST(Registry, HoldsAMillionStacksInAtMost128BytesEach) {
  if (kHasShadowMemory) GTEST_SKIP() << "a sanitizer's own memory would be counted";
  const std::size_t before = resident_bytes();
  if (before == 0) GTEST_SKIP() << "/proc/self/statm cannot be read";

  constexpr std::size_t kStacks = 1'000'000;
  const auto stack = [](std::size_t i) {
    const Address low = kPoolBase + i * (kSize + kPageSize);
    return Range{low, low + kSize};
  };
  std::vector<Entry*> entries(kStacks);  // Stands for the StackRegistrations.
  for (std::size_t i = 0; i < kStacks; ++i) entries[i] = registry.add(stack(i));
  EXPECT_LE(resident_bytes(), before + 128 * kStacks);

  std::size_t right = 0;
  for (std::size_t i = 0; i < kStacks; ++i) {
    if (registry.find(stack(i).high - 1) == stack(i) && registry.find(stack(i).high).empty()) {
      ++right;
    }
  }
  EXPECT_EQ(right, kStacks);
  for (Entry* const entry : entries) registry.remove(*entry);
}

TEST(Registry, LookupsNeverMissWhileOtherThreadsAddAndRemove) {
  // Passing stacks join the lasting one's chain, ahead of it. Their entries are
  // then reused in a far chain, where they would lead a careless reader astray.
  constexpr Range kLasting{kPoolBase + kSize - 8, kPoolBase + 2 * kSize - 8};
  constexpr Range kNear{kPoolBase, kPoolBase + kSize - 16};
  constexpr Range kFar{kPoolBase + 64 * kSize, kPoolBase + 65 * kSize};
  Entry* const lasting = registry.add(kLasting);

  std::atomic<int> writers{2};  // Relaxed: it only ends the reader's loop.
  const auto churn = [&] {
    for (int round = 0; round < (kHasShadowMemory ? 2000 : 40'000); ++round) {
      for (const Range& stack : {kNear, kFar}) {
        Entry* entries[8];
        for (Entry*& entry : entries) entry = registry.add(stack);
        for (Entry* const entry : entries) registry.remove(*entry);
      }
    }
    writers.fetch_sub(1, std::memory_order_relaxed);
  };
  std::thread first(churn);
  std::thread second(churn);
  std::size_t misses = 0;
  std::size_t inventions = 0;
  do {
    if (!(registry.find(kLasting.low) == kLasting)) ++misses;
    if (!registry.find(kNear.high).empty()) ++inventions;
  } while (writers.load(std::memory_order_relaxed) != 0);
  first.join();
  second.join();

  EXPECT_EQ(misses, 0U);
  EXPECT_EQ(inventions, 0U);
  registry.remove(*lasting);
}

}  // namespace
}  // namespace sigwalk::internal
