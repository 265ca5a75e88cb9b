// Runs DWARF's call frame instructions.

#ifndef SIGWALK_LIB_UNWIND_TABLES_CFI_PROGRAM_H_
#define SIGWALK_LIB_UNWIND_TABLES_CFI_PROGRAM_H_

#include <cstdint>
#include <vector>

#include "lib/unwind_tables/frame_state.h"
#include "sigwalk/internal/address.h"
#include "sigwalk/internal/tables/rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// A CIE: what a group of functions has in common.
struct CommonInfo {
  std::uint64_t code_factor = 1;
  std::int64_t data_factor = 1;
  std::uint64_t return_register = 0;
  std::uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  FrameState initial;
};

struct RuleFrom {
  Address pc;
  Rule rule;
};

// Both return false if the instructions are damaged.

// Sets common.initial.
bool run_initial_instructions(Range instructions, CommonInfo& common);

// Replaces `rules` with those of `function`, in order. The first is from its start.
bool run_instructions(Range instructions, const CommonInfo& common, Range function,
                      std::vector<RuleFrom>& rules);

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_CFI_PROGRAM_H_
