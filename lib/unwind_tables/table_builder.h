// Packs rules into the arrays of a RuleTable.

#ifndef SIGWALK_LIB_UNWIND_TABLES_TABLE_BUILDER_H_
#define SIGWALK_LIB_UNWIND_TABLES_TABLE_BUILDER_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/tables/module_table.h"
#include "sigwalk/internal/tables/rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

struct PackedRules {
  Range code;
  std::vector<std::uint32_t> first_rows;
  std::vector<Row> rows;
  std::vector<Rule> rules;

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
  bool add(Address pc, const Rule& rule);

  // The last call to add() gives the end of the code.
  PackedRules finish() &&;

 private:
  static constexpr std::uint32_t kVacant = ~std::uint32_t{0};

  std::uint32_t& entry_for(const Rule& rule);
  std::uint16_t index_of(const Rule& rule);

  PackedRules packed_;
  // Indexes of packed_.rules, by open addressing, and at most a quarter full. Every row
  // looks its rule up, which makes std::unordered_map too slow.
  std::vector<std::uint32_t> indexes_ = std::vector<std::uint32_t>(256, kVacant);
  Address last_row_pc_ = 0;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_TABLE_BUILDER_H_
