// Corrects unwind information that is known to be wrong.

#ifndef SIGWALK_LIB_UNWIND_TABLES_KNOWN_ERRORS_H_
#define SIGWALK_LIB_UNWIND_TABLES_KNOWN_ERRORS_H_

#include <algorithm>
#include <cstdint>
#include <vector>

#include "lib/unwind_tables/cfi_program.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/tables/rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// On aarch64, glibc's lazy resolver leaves out of its CFA the two words that the stub
// has pushed. It is known by a return address that lies above the CFA.
inline void correct_lazy_resolver(std::vector<RuleFrom>& function) {
  constexpr std::int32_t kLargestFrame = 1 << 16;  // Damaged offsets must not overflow.
  const auto is_telltale = [](const RuleFrom& row) {
    return row.rule.kind == Rule::Kind::offset && row.rule.base == arch::kDwarfSp &&
           row.rule.offset == 0 && row.rule.pc_where == Rule::Where::at_cfa && row.rule.pc == kWord;
  };
  if (!arch::kHasLinkRegister || std::none_of(function.begin(), function.end(), is_telltale))
    return;
  for (auto& [pc, rule] : function) {
    if (rule.kind != Rule::Kind::offset || rule.offset > kLargestFrame) continue;
    rule.offset += 2 * kWord;
    if (rule.offset == 0) {
      rule = rule_after_call(0);  // The words are popped, and a signal may overwrite them.
    } else if (rule.pc_where == Rule::Where::at_cfa) {
      rule.pc = -kWord;
    }
  }
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_KNOWN_ERRORS_H_
