#include "lib/unwind_tables/frame_state.h"

#include <initializer_list>
#include <limits>
#include <optional>

#include "lib/unwind_tables/byte_reader.h"
#include "sigwalk/internal/arch/dwarf.h"

namespace sigwalk::internal {
namespace {

// The DW_OP_ operations.
constexpr std::uint8_t kDeref = 0x06;
constexpr std::uint8_t kAnd = 0x1a;
constexpr std::uint8_t kPlus = 0x22;
constexpr std::uint8_t kPlusConstant = 0x23;
constexpr std::uint8_t kShiftLeft = 0x24;
constexpr std::uint8_t kAtLeast = 0x2a;
constexpr std::uint8_t kLiteral0 = 0x30;
constexpr std::uint8_t kRegisterPlus0 = 0x70;

using Kind = RegisterState::Kind;

// Consumes `expected` if it comes next.
bool accept(ByteReader& reader, std::initializer_list<std::uint8_t> expected) {
  ByteReader ahead = reader;
  for (const std::uint8_t byte : expected) {
    if (ahead.byte() != byte || !ahead.ok()) return false;
  }
  reader = ahead;
  return true;
}

template <class Narrow>
bool fits(std::int64_t value) {
  return std::numeric_limits<Narrow>::min() <= value && value <= std::numeric_limits<Narrow>::max();
}

struct Place {
  Rule::Where where;
  std::int32_t value;
};

// Returned from a call, its bytes would stall the load that reads them as one word.
[[gnu::always_inline]] inline std::optional<Place> place_of(RegisterState state,
                                                            std::uint64_t own_number) {
  if (state.kind == Kind::same || state.kind == Kind::undefined) {
    state = {Kind::in_register, static_cast<std::int64_t>(own_number)};
  }
  if (!fits<std::int32_t>(state.value) || state.kind == Kind::not_understood) return std::nullopt;
  const auto value = static_cast<std::int32_t>(state.value);
  if (state.kind == Kind::at_cfa) return Place{Rule::Where::at_cfa, value};
  if (state.kind == Kind::at_fp) return Place{Rule::Where::at_fp, value};
  if (value < 0 || value >= arch::kDwarfRegisters) return std::nullopt;
  return Place{Rule::Where::in_register, value};
}

std::int16_t spare_of(RegisterState state) {
  if (state.kind == Kind::same) return Rule::kSpareKept;
  const bool is_saved =
      state.kind == Kind::at_cfa && state.value < 0 && fits<std::int16_t>(state.value);
  return is_saved ? static_cast<std::int16_t>(state.value) : Rule::kSpareLost;
}

// Other code may mark frames as signal frames too, with a layout of its own.
bool has_kernel_layout(const CfaState& cfa) {
  return arch::kHasLinkRegister ||
         (cfa.kind == Rule::Kind::indirect && cfa.base == arch::kDwarfSp &&
          cfa.offset == arch::kContextFromSp + arch::kContextSp);
}

}  // namespace

CfaState cfa_from_expression(Range expression) {
  ByteReader reader(expression);
  CfaState cfa{Rule::Kind::offset};
  cfa.base = static_cast<std::uint8_t>(reader.byte() - kRegisterPlus0);
  cfa.offset = reader.sleb();
  if (accept(reader, {kDeref})) {
    cfa.kind = Rule::Kind::indirect;
    if (accept(reader, {kPlusConstant})) cfa.extra = static_cast<std::int64_t>(reader.uleb());
  } else if (accept(reader, {kRegisterPlus0 + arch::kDwarfReturn, 0, kLiteral0 + 15, kAnd})) {
    cfa.kind = Rule::Kind::plt;
    cfa.extra = reader.byte() - kLiteral0;
    if (arch::kHasLinkRegister || cfa.extra < 0 || cfa.extra > 16 ||
        !accept(reader, {kAtLeast, kLiteral0 + 3, kShiftLeft, kPlus})) {
      return {};
    }
  }
  return reader.ok() && reader.at_end() ? cfa : CfaState{};
}

RegisterState register_from_expression(Range expression) {
  ByteReader reader(expression);
  const bool is_from_fp = accept(reader, {kRegisterPlus0 + arch::kDwarfFp});
  const std::int64_t offset = reader.sleb();
  if (!is_from_fp || !reader.ok() || !reader.at_end()) return {Kind::not_understood};
  return {Kind::at_fp, offset};
}

Rule rule_for(const FrameState& state, std::uint64_t return_register, bool is_signal_frame) {
  const CfaState& cfa = state.cfa;
  if (is_signal_frame && has_kernel_layout(cfa)) return {Rule::Kind::signal};
  if (state.pc.kind == Kind::undefined) return {Rule::Kind::root};

  const auto pc = place_of(state.pc, return_register);
  const auto fp = place_of(state.fp, arch::kDwarfFp);
  if (cfa.kind == Rule::Kind::none || cfa.base >= arch::kDwarfRegisters ||
      !fits<std::int32_t>(cfa.offset) || !fits<std::int16_t>(cfa.extra) ||
      state.sp.kind != Kind::same || !pc || pc->where == Rule::Where::at_fp || !fp) {
    return {};
  }
  return {cfa.kind,  static_cast<std::uint8_t>(cfa.base),   pc->where,
          fp->where, static_cast<std::int32_t>(cfa.offset), pc->value,
          fp->value, static_cast<std::int16_t>(cfa.extra),  spare_of(state.spare)};
}

}  // namespace sigwalk::internal
