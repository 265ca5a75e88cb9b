#include "lib/unwind_tables/table_builder.h"

#include <limits>
#include <utility>

namespace sigwalk::internal {

std::size_t PackedRules::bytes() const {
  return first_rows.capacity() * sizeof(std::uint32_t) + rows.capacity() * sizeof(Row) +
         rules.capacity() * sizeof(ShortRule);
}

// Rule 0 is no rule.
TableBuilder::TableBuilder() { packed_.rows.push_back({0, index_of({ShortRule::kNone})}); }

std::uint16_t TableBuilder::index_of(ShortRule rule) {
  if (const auto known = indexes_.find(rule.bits); known != indexes_.end()) return known->second;
  if (packed_.rules.size() > std::numeric_limits<std::uint16_t>::max()) return 0;
  const auto index = static_cast<std::uint16_t>(packed_.rules.size());
  packed_.rules.push_back(rule);
  indexes_.emplace(rule.bits, index);
  return index;
}

bool TableBuilder::add(Address pc, ShortRule rule) {
  auto& [code, first_rows, rows, rules] = packed_;
  if (first_rows.empty()) code.low = page_floor(pc);
  code.high = pc;
  while (first_rows.size() <= (pc - code.low) / kPageSize) {
    first_rows.push_back(static_cast<std::uint32_t>(rows.size()));
  }
  // One function may start where the last one ends.
  if (rows.size() > 1 && pc == last_row_pc_) {
    rows.pop_back();
    last_row_pc_ = 0;
  }
  const std::uint16_t index = index_of(rule);
  if (index != rows.back().rule) {
    rows.push_back({static_cast<std::uint16_t>(pc % kPageSize), index});
    last_row_pc_ = pc;
  }
  return index != 0;
}

PackedRules TableBuilder::finish() && {
  packed_.first_rows.push_back(static_cast<std::uint32_t>(packed_.rows.size()));
  packed_.first_rows.shrink_to_fit();
  packed_.rows.shrink_to_fit();
  packed_.rules.shrink_to_fit();
  return std::move(packed_);
}

}  // namespace sigwalk::internal
