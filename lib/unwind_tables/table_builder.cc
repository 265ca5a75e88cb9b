#include "lib/unwind_tables/table_builder.h"

#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

namespace sigwalk::internal {

static_assert(std::has_unique_object_representations_v<Rule>);

std::size_t PackedRules::bytes() const {
  return first_rows.capacity() * sizeof(std::uint32_t) + rows.capacity() * sizeof(Row) +
         rules.capacity() * sizeof(Rule);
}

// Rule 0 is no rule.
TableBuilder::TableBuilder() { packed_.rows.push_back({0, index_of(Rule{})}); }

// The entry that has `rule`, or the vacant one where it belongs.
std::uint32_t& TableBuilder::entry_for(const Rule& rule) {
  std::uint32_t words[sizeof rule / sizeof(std::uint32_t)];
  std::memcpy(words, &rule, sizeof rule);
  std::uint64_t hash = 0;
  for (const std::uint32_t word : words) hash = (hash + word) * 0x9e3779b97f4a7c15;
  for (std::size_t at = hash >> 40;; ++at) {
    std::uint32_t& entry = indexes_[at & (indexes_.size() - 1)];
    if (entry == kVacant || std::memcmp(&packed_.rules[entry], &rule, sizeof rule) == 0)
      return entry;
  }
}

std::uint16_t TableBuilder::index_of(const Rule& rule) {
  std::vector<Rule>& rules = packed_.rules;
  std::uint32_t& entry = entry_for(rule);
  if (entry != kVacant) return static_cast<std::uint16_t>(entry);
  if (rules.size() > std::numeric_limits<std::uint16_t>::max()) return 0;
  const auto index = static_cast<std::uint16_t>(rules.size());
  rules.push_back(rule);
  entry = index;
  if (rules.size() > indexes_.size() / 4) {
    indexes_.assign(4 * indexes_.size(), kVacant);
    for (std::uint32_t i = 0; i < rules.size(); ++i) entry_for(rules[i]) = i;
  }
  return index;
}

bool TableBuilder::add(Address pc, const Rule& rule) {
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
