// What call frame instructions have said so far of the registers that a walk needs.

#ifndef SIGWALK_LIB_UNWIND_TABLES_FRAME_STATE_H_
#define SIGWALK_LIB_UNWIND_TABLES_FRAME_STATE_H_

#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/tables/rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

struct CfaState {
  Rule::Kind kind = Rule::Kind::none;  // offset, indirect or plt; none if not understood.
  std::uint64_t base = 0;
  std::int64_t offset = 0;
  std::int64_t extra = 0;
};

struct RegisterState {
  enum class Kind { same, undefined, in_register, at_cfa, at_fp, not_understood };

  Kind kind = Kind::same;
  std::int64_t value = 0;
};

struct FrameState {
  CfaState cfa;
  RegisterState pc;
  RegisterState sp;
  RegisterState fp;
  RegisterState spare;
};

// DWARF expressions are not evaluated. The few that compilers and linkers emit are recognised.
CfaState cfa_from_expression(Range expression);
RegisterState register_from_expression(Range expression);

// Kind::none if no Rule can say it.
Rule rule_for(const FrameState& state, std::uint64_t return_register, bool is_signal_frame);

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_FRAME_STATE_H_
