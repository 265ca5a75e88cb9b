// A table keeps each distinct rule once, up to the most that a row can name.

#include "lib/unwind_tables/table_builder.h"
#include "tests/tables/fixtures.h"

namespace sigwalk::test {
namespace {

SCENARIO_ONCE(rules_are_shared_until_the_indexes_run_out) {
  constexpr int kRoom = 65535;
  constexpr int kDistinct = kRoom + 10;
  const auto pc = [](int i) { return 0x10000 + static_cast<internal::Address>(i); };
  const auto rule = [](int i) {
    return ShortRule{static_cast<std::uint64_t>(i % kDistinct) * 2 + 1};
  };
  internal::TableBuilder builder;
  for (int i = 0; i < 2 * kDistinct; ++i) {
    CHECK(builder.add(pc(i), rule(i)) == (i % kDistinct < kRoom));
  }
  builder.add(pc(2 * kDistinct), {ShortRule::kNone});
  const internal::PackedRules packed = std::move(builder).finish();
  CHECK_THAT(packed.rules.size(), ==, kRoom + 1U);
  for (int i = 0; i < 2 * kDistinct; ++i) {
    CHECK_THAT(packed.table().find(pc(i)).bits, ==,
               i % kDistinct < kRoom ? rule(i).bits : ShortRule::kNone);
  }
}

}  // namespace
}  // namespace sigwalk::test
