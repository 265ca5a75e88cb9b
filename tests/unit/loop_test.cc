// The loop, its frame-pointer step, its sinks and its stack switches, on arrays.

#include "sigwalk/internal/unwind/loop.h"

#include <cstddef>
#include <cstdint>
#include <set>
#include <vector>

#include <gtest/gtest.h>

#include "sigwalk/internal/unwind/sinks.h"
#include "tests/unit/support/array_reader.h"
#include "tests/unit/support/loop_scenario.h"

namespace sigwalk::internal {
namespace {

using Addresses = std::vector<Address>;

constexpr Address kBase = 0x7f0000000000;
constexpr Address page(std::size_t number) { return kBase + number * kPageSize; }

// Every example runs cold and warm. The first pc is 1, and return addresses count on from it.
class Loop : public testing::TestWithParam<bool> {
 protected:
  void TearDown() override { EXPECT_EQ(verdict.broken_rule(), ""); }

  void write_chain(const Addresses& records, Address last_link) {
    start = {1, page_floor(records.front()), records.front(), 0, false};
    for (std::size_t i = 0; i < records.size(); ++i) {
      memory.write_record(records[i], i + 1 < records.size() ? records[i + 1] : last_link, i + 2);
    }
  }

  template <class Sink>
  Trace walk(Sink sink) {
    ArrayReader reader(memory, 4 * kPageSize, verdict);
    const Trace trace = reader.walk(start, GetParam(), sink);
    entered = reader.entered();
    reaches = reader.reaches();
    return trace;
  }

  void expect_trace(const Addresses& wanted, Stop stop, std::size_t capacity = 100,
                    std::size_t skip = 0) {
    std::vector<void*> buffer(capacity);
    const Trace trace = walk(SkippingSink(BufferSink(buffer.data(), capacity), skip));
    Addresses pcs(trace.depth);
    for (std::size_t i = 0; i < trace.depth; ++i) pcs[i] = address_of(buffer.at(i));
    EXPECT_EQ(pcs, wanted);
    EXPECT_EQ(trace.stop, stop);
  }

  ArrayMemory memory{kBase, 12};
  Registers start;
  Verdict verdict;
  Addresses entered;
  std::size_t reaches = 0;
};

TEST_P(Loop, FollowsAHealthyChainInOneView) {
  write_chain({page(0), page(0) + 16, page(0) + 40, page(3)}, 0);
  expect_trace({1, 2, 3, 4, 5}, Stop::end_of_chain);
  EXPECT_EQ(reaches, 1U);
}

TEST_P(Loop, FollowsAChainThroughCopiedMemory) {
  memory.set_access(page(1), Access::copied);
  write_chain({page(0), page(1), page(1) + 16, page(2)}, 0);
  expect_trace({1, 2, 3, 4, 5}, Stop::end_of_chain);
}

TEST_P(Loop, EndsAtALinkThatIsNoFrame) {
  const Address last = page(0) + 64;
  memory.write_record(last + 36, 0, 99);
  for (const Address link : {Address{0}, Address{1}, Address{0x30}, arch::kAddressLimit << 1,
                             0 - kWordSize, last + 36, last + kWordSize, last, page(0)}) {
    SCOPED_TRACE(link);
    write_chain({page(0), last}, link);
    expect_trace({1, 2, 3}, Stop::end_of_chain);
  }
}

TEST_P(Loop, EndsAtAReturnAddressOfZero) {
  write_chain({page(0), page(0) + 16, page(0) + 32}, 0);
  memory.write(page(0) + 24, 0);
  expect_trace({1, 2}, Stop::end_of_chain);
}

TEST_P(Loop, EndsAtBoostsCopyOfTheReturnAddress) {
  write_chain({page(0)}, 0);
  memory.write_record(page(0), page(20), page(20));
  expect_trace({1, page(20)}, Stop::end_of_chain);
}

TEST_P(Loop, IgnoresAFramePointerBelowTheStackPointer) {
  write_chain({page(0) + 64}, 0);
  start.sp = start.fp + kWordSize;
  expect_trace({1}, Stop::end_of_chain);
}

TEST_P(Loop, SaysWhyAPageWasNotRead) {
  write_chain({page(0), page(1)}, 0);
  memory.set_access(page(1), Access::unreadable);
  expect_trace({1, 2}, Stop::unreadable);
  memory.set_access(page(1), Access::forbidden);
  expect_trace({1, 2}, Stop::unknown_stack);
}

TEST_P(Loop, ReadsUpToABadPageButNotARecordThatStraddlesIt) {
  memory.set_access(page(1), Access::unreadable);
  write_chain({page(0), page(1) - kRecordSize}, 0);
  expect_trace({1, 2, 3}, Stop::end_of_chain);
  write_chain({page(0), page(1) - kWordSize}, 0);
  expect_trace({1, 2}, Stop::unreadable);
}

TEST_P(Loop, BufferIsFullOnlyIfAFrameIsLeftOut) {
  write_chain({page(0), page(1)}, 0);
  expect_trace({1, 2, 3}, Stop::end_of_chain, 3);
  expect_trace({1, 2}, Stop::buffer_full, 2);
  expect_trace({}, Stop::buffer_full, 0);
}

TEST_P(Loop, NullBufferHasNoRoom) {
  write_chain({page(0)}, 0);
  const Trace trace = walk(BufferSink(nullptr, 8));
  EXPECT_EQ(trace.depth, 0U);
  EXPECT_EQ(trace.stop, Stop::buffer_full);
}

TEST_P(Loop, SkippedFramesTakeNoRoom) {
  write_chain({page(0), page(1)}, 0);
  expect_trace({3}, Stop::end_of_chain, 1, 2);
  expect_trace({}, Stop::end_of_chain, 1, SIZE_MAX);
}

TEST_P(Loop, VisitorGetsWholeFrames) {
  write_chain({page(0)}, 0x30);
  std::vector<Frame> frames;
  auto visitor = [&](const Frame& frame) { frames.push_back(frame); };
  EXPECT_EQ(walk(VisitorSink(&visitor)).stop, Stop::end_of_chain);
  ASSERT_EQ(frames.size(), 2U);
  EXPECT_TRUE(same_frame(frames[0], {pointer_to(1), page(0), false}));
  EXPECT_TRUE(same_frame(frames[1], {pointer_to(2), 0x30, true}));
}

TEST_P(Loop, VisitorEndsTheWalkAndItsLastFrameCounts) {
  write_chain({page(0), page(1)}, 0);
  auto visitor = [](const Frame& frame) { return address_of(frame.pc) != 2; };
  const Trace trace = walk(VisitorSink(&visitor));
  EXPECT_EQ(trace.depth, 2U);
  EXPECT_EQ(trace.stop, Stop::visitor);
}

// A handler's two records lie on an alternate stack, between two known stacks.
class Switch : public Loop {
 protected:
  static constexpr Range kAlternate{page(4), page(8)};
  static constexpr Address kRecord = page(6);
  static constexpr Address kBelow = page(1);
  static constexpr Address kAbove = page(10);

  Switch() {
    memory.add_stack({page(0), page(3)});
    memory.add_stack({page(9), page(12)});
  }

  void link_to(Address link, const SignalContext& context) {
    write_chain({kAlternate.low, kRecord, link}, 0);
    memory.write_context(kRecord, context);
  }
};

TEST_P(Switch, FollowsASignalToAStackBelowOrAbove) {
  for (const Address link : {kBelow, kAbove}) {
    link_to(link, {kAlternate, link - 32, link});
    expect_trace({1, 2, 3, 4}, Stop::end_of_chain);
    EXPECT_EQ(entered, Addresses{link - 32});
  }
}

TEST_P(Switch, RefusesAContextWithAnyFieldWrong) {
  for (const Address link : {kBelow, kAbove}) {
    const SignalContext forgeries[] = {
        {{}, 0, 0},
        {{0, kAlternate.high}, link, link},
        {{kAlternate.low, kRecord}, link, link},
        {{kRecord + kWordSize, kAlternate.high}, link, link},
        {kAlternate, link, link + kRecordSize},
        {kAlternate, link + kWordSize, link},
        {kAlternate, 0, link},
        {kAlternate, link, link, link},
    };
    for (const SignalContext& forgery : forgeries) {
      SCOPED_TRACE(&forgery - forgeries);
      link_to(link, forgery);
      expect_trace({1, 2, 3}, Stop::end_of_chain);
      EXPECT_EQ(entered, Addresses{});
    }
  }
}

TEST_P(Switch, RefusesAContextThatCannotBeRead) {
  const Address record = arch::kContextFromRecord > 0 ? page(7) - kRecordSize : page(7);
  write_chain({kAlternate.low, record, kBelow}, 0);
  memory.write_context(record, {kAlternate, kBelow, kBelow});
  expect_trace({1, 2, 3, 4}, Stop::end_of_chain);
  memory.set_access(SignalContext::beside(record) + SignalContext::kStackLow, Access::unreadable);
  expect_trace({1, 2, 3}, Stop::end_of_chain);
}

TEST_P(Switch, ACycleOfSignalsEnds) {
  link_to(kRecord, {kAlternate, kAlternate.low, kRecord});
  memory.write_record(kRecord, kRecord, 3);
  expect_trace({1, 2, 3, 3, 3, 3, 3}, Stop::end_of_chain);
  EXPECT_EQ(entered.size(), kMaxStackSwitches);
}

const char* temperature(const testing::TestParamInfo<bool>& info) {
  return info.param ? "warm" : "cold";
}

INSTANTIATE_TEST_SUITE_P(, Loop, testing::Bool(), temperature);
INSTANTIATE_TEST_SUITE_P(, Switch, testing::Bool(), temperature);

TEST(LoopProperty, AgreesWithTheModel) {
  std::set<Stop> stops;
  std::set<std::size_t> switch_counts;
  for (std::uint32_t seed = 0; seed < 10'000; ++seed) {
    Choices choices = Choices::from_seed(seed, 300);
    LoopScenario scenario(choices);
    ASSERT_EQ(scenario.run().broken_rule(), "") << "seed " << seed;
    stops.insert(scenario.expected().stop);
    switch_counts.insert(scenario.expected().interrupted_sps.size());
  }
  // The scenarios reach every ending.
  EXPECT_EQ(stops, (std::set{Stop::end_of_chain, Stop::unreadable, Stop::unknown_stack}));
  EXPECT_EQ(switch_counts.size(), kMaxStackSwitches + 1);
}

}  // namespace
}  // namespace sigwalk::internal
