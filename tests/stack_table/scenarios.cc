// StackTable, alone and among threads and handlers. It does without the C++ runtime.

#include <sys/resource.h>

#include <atomic>
#include <csetjmp>
#include <cstring>

#include <sigwalk/stack_table.h>

#include "tests/support/places.h"
#include "tests/support/random.h"
#include "tests/support/scenario.h"
#include "tests/support/seccomp.h"

namespace sigwalk::test {
namespace {

using internal::pointer_to;

// Like real ones, different stacks have most of their frames in common.
struct Stack {
  explicit Stack(std::uint64_t number) : depth(1 + number % 40) {
    for (std::size_t i = 0; i < depth; ++i) pcs[i] = pointer_to(0x400000 + 16 * i);
    pcs[Random(number)() % depth] = pointer_to(0x500000 + number);
  }

  std::uint32_t add_to(StackTable& table) const { return table.intern(pcs, depth); }

  [[nodiscard]] bool is(StackView view) const {
    return view.pcs != nullptr && view.depth == depth &&
           std::memcmp(view.pcs, pcs, depth * sizeof *pcs) == 0;
  }

  std::size_t depth;
  void* pcs[40];
};

std::size_t count_listed(const StackTable& table) {
  std::size_t count = 0;
  table.for_each([&](std::uint32_t, StackView) { ++count; });
  return count;
}

SCENARIO_ONCE(an_id_gives_its_stack_back) {
  constexpr std::size_t kCount = 20'000;
  static std::uint32_t ids[kCount];
  StackTable table(kCount);
  CHECK(static_cast<bool>(table));
  for (std::size_t i = 0; i < kCount; ++i) ids[i] = Stack(i).add_to(table);
  for (std::size_t i = 0; i < kCount; ++i) {
    CHECK(ids[i] != StackTable::kFull && ids[i] < table.id_limit());
    CHECK_THAT(Stack(i).add_to(table), ==, ids[i]);
    CHECK(Stack(i).is(table.stack(ids[i])));
  }
  CHECK(table.size() == kCount && count_listed(table) == kCount && table.refused() == 0);
  for (const std::uint32_t id : {StackTable::kFull, table.id_limit(), UINT32_MAX}) {
    CHECK(table.stack(id).pcs == nullptr && table.stack(id).depth == 0);
  }
}

SCENARIO_ONCE(order_and_depth_tell_stacks_apart) {
  StackTable table(10);
  void* const forward[] = {pointer_to(1), pointer_to(2), nullptr};
  void* const backward[] = {pointer_to(2), pointer_to(1)};
  for (std::size_t depth = 0; depth <= 3; ++depth) table.intern(forward, depth);
  table.intern(backward, 2);
  CHECK_THAT(table.size(), ==, 5);
  CHECK_THAT(table.intern(nullptr, 7), ==, table.intern(forward, 0));
  CHECK_THAT(count_listed(table), ==, 5);
}

// A pair of frames counts in the hash by a product, so one value of the first hides the second.
SCENARIO_ONCE(stacks_with_one_hash_get_different_ids) {
  constexpr std::uint64_t kHiding = 0 - 2 * 0x9e3779b97f4a7c15;
  void* const one[] = {pointer_to(kHiding), pointer_to(1), pointer_to(3)};
  void* const other[] = {pointer_to(kHiding), pointer_to(2), pointer_to(3)};
  CHECK_THAT(internal::StackSet::hash_of(one, 3), ==, internal::StackSet::hash_of(other, 3));
  StackTable table(10);
  const std::uint32_t id = table.intern(one, 3);
  CHECK_THAT(table.intern(other, 3), !=, id);
  CHECK_THAT(table.intern(one, 3), ==, id);
}

SCENARIO_ONCE(a_full_table_says_so_and_keeps_what_it_has) {
  // The first runs out of stacks, and the second out of frames.
  for (const std::size_t mean_depth : {64U, 4U}) {
    StackTable table(100, mean_depth);
    std::uint32_t ids[300];
    std::size_t kept = 0;
    for (std::size_t i = 0; i < 300; ++i) {
      ids[i] = Stack(i).add_to(table);
      if (ids[i] != StackTable::kFull) ++kept;
    }
    CHECK(mean_depth == 64 ? kept == 100 : kept > 10 && kept < 100);
    CHECK(table.size() == kept && table.refused() == 300 - kept);
    for (std::size_t i = 0; i < 300; ++i) {
      CHECK_THAT(Stack(i).add_to(table), ==, ids[i]);
      CHECK(ids[i] == StackTable::kFull || Stack(i).is(table.stack(ids[i])));
    }
  }
}

SCENARIO_ONCE(a_table_that_could_not_be_made_is_full) {
  const auto expect_full = [](StackTable&& table, bool is_made) {
    CHECK_THAT(static_cast<bool>(table), ==, is_made);
    CHECK(Stack(1).add_to(table) == StackTable::kFull && table.refused() == 1);
    CHECK(table.id_limit() > StackTable::kFull && count_listed(table) == 0);
  };
  expect_full(StackTable(0), true);
  expect_full(StackTable(SIZE_MAX), false);
  expect_full(StackTable(1, SIZE_MAX), false);
  skip_if_sanitized("a sanitizer needs its address space");
  if (is_emulated()) skip("the emulator ignores the limit");
  const rlimit limit{1 << 30, 1 << 30};
  CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
  expect_full(StackTable(100'000'000), false);
}

SCENARIO_ONCE(threads_agree_on_ids_while_the_table_is_listed) {
  constexpr std::size_t kCount = 30'000;
  static std::uint32_t ids[2][kCount];
  StackTable table(kCount, 21);
  std::atomic<std::size_t> furthest{0};
  // Each starts at the stack that the other has reached, and so they keep racing for one slot.
  const auto add_all = [&](std::uint32_t* own) {
    for (std::size_t i = 0; i < kCount; i = internal::greater(i + 1, furthest.load())) {
      furthest = i;
      own[i] = Stack(i).add_to(table);
    }
  };
  const auto first = [&] { add_all(ids[0]); };
  const auto second = [&] { add_all(ids[1]); };
  {
    const Thread threads[] = {Thread(first), Thread(second)};
    for (int round = 0; round < 5; ++round) {
      table.for_each([&](std::uint32_t id, StackView stack) {
        CHECK_THAT(table.intern(stack.pcs, stack.depth), ==, id);
      });
    }
  }
  for (std::size_t i = 0; i < kCount; ++i) {
    const std::uint32_t id = Stack(i).add_to(table);
    CHECK(Stack(i).is(table.stack(id)));
    for (const auto& own : ids) CHECK(own[i] == 0 || own[i] == id);
  }
  CHECK(table.size() == kCount && count_listed(table) == kCount && table.refused() == 0);
}

SCENARIO_ONCE(a_handler_may_add_or_jump_away_at_any_instruction) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  const Stack own(7);
  const Stack other(9);
  static int steps = 1;
  static int last;
  static int mode;
  for (last = 1; last <= steps; ++last) {
    // In the first, the handler takes the last room for the very same stack.
    for (mode = 0; mode < 3; ++mode) {
      StackTable table(mode == 0 ? 1 : 2);
      sigjmp_buf exit;
      volatile std::uint32_t outer_id = 0;
      volatile std::uint32_t inner_id = 0;
      steps = 0;
      const auto at_step = [&] {
        if (++steps != last) return;
        if (mode == 2) siglongjmp(exit, 1);
        inner_id = (mode == 0 ? own : other).add_to(table);
      };
      if (sigsetjmp(exit, 1) == 0) single_step([&] { outer_id = own.add_to(table); }, at_step);
      const std::uint32_t id = own.add_to(table);
      CHECK(own.is(table.stack(id)) && (mode == 2 || outer_id == id));
      if (steps < last) continue;
      if (mode == 0) CHECK_THAT(inner_id, ==, id);
      if (mode == 1) CHECK(other.is(table.stack(inner_id)));
      CHECK_THAT(count_listed(table), ==, mode == 1 ? 2 : 1);
      if (mode == 2) ++steps;
    }
  }
  CHECK_THAT(steps, >, 50);
}

SCENARIO_ONCE(a_table_makes_no_system_call) {
  skip_if_sanitized("sanitizers make calls of their own");
  StackTable table(1000);
  kill_on_all_system_calls_but({SYS_exit_group});
  for (std::size_t i = 0; i < 2000; ++i) Stack(i).add_to(table);
  CHECK_THAT(count_listed(table), ==, 1000);
  pass();
}

}  // namespace
}  // namespace sigwalk::test
