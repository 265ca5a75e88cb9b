// One module's rules, as walks see them. lib/ builds and owns the arrays.

#ifndef SIGWALK_INTERNAL_TABLES_MODULE_TABLE_H_
#define SIGWALK_INTERNAL_TABLES_MODULE_TABLE_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/rules/short_rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Its rule holds from `offset`, in its page of code, up to the next row.
struct Row {
  std::uint16_t offset;
  std::uint16_t rule;
};

struct RuleTable {
  Range code;                                 // It starts on a page.
  const std::uint32_t* first_rows = nullptr;  // For each page, and one past the last.
  const Row* rows = nullptr;                  // rows[0] comes before all pages.
  const ShortRule* rules = nullptr;

  [[nodiscard]] ShortRule find(Address pc) const noexcept {
    if (!code.contains(pc)) return {ShortRule::kNone};
    const std::size_t page = (pc - code.low) / kPageSize;
    std::uint32_t low = first_rows[page];
    for (std::uint32_t high = first_rows[page + 1]; low < high;) {
      const std::uint32_t middle = low + (high - low) / 2;
      if (rows[middle].offset <= pc % kPageSize) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return rules[rows[low - 1].rule];
  }
};

struct ModuleTable {
  Range extent;  // Of all its segments.
  Address load_bias;
  const char* path;
  const char* build_id;  // In hexadecimal; may be empty.
  RuleTable table;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_TABLES_MODULE_TABLE_H_
