// Packs rules into the arrays of a RuleTable.

#ifndef SIGWALK_LIB_UNWIND_TABLES_TABLE_BUILDER_H_
#define SIGWALK_LIB_UNWIND_TABLES_TABLE_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/rules/short_rule.h"
#include "sigwalk/internal/tables/module_table.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

struct PackedRules {
  Range code;
  std::vector<std::uint32_t> first_rows;
  std::vector<Row> rows;
  std::vector<ShortRule> rules;

  [[nodiscard]] RuleTable table() const {
    return {code, first_rows.data(), rows.data(), rules.data()};
  }
  [[nodiscard]] std::size_t bytes() const;
};

class TableBuilder {
 public:
  TableBuilder();

  // `rule` holds from `pc` up to the next call's, which may not be lower. False
  // if the code is left with no rule: for want of one, or of room for it.
  bool add(Address pc, ShortRule rule);

  // The last call to add() gives the end of the code.
  PackedRules finish() &&;

 private:
  std::uint16_t index_of(ShortRule rule);

  PackedRules packed_;
  std::unordered_map<std::uint64_t, std::uint16_t> indexes_;  // Of packed_.rules.
  Address last_row_pc_ = 0;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_TABLE_BUILDER_H_
