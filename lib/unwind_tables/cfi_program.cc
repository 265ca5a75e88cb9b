#include "lib/unwind_tables/cfi_program.h"

#include <cstddef>

#include "lib/unwind_tables/byte_reader.h"
#include "sigwalk/internal/arch/dwarf.h"

namespace sigwalk::internal {
namespace {

// The DW_CFA_ instructions. The first three carry an operand in their low six bits.
enum class Op : std::uint8_t {
  advance = 0x40,
  offset = 0x80,
  restore = 0xc0,
  nop = 0x00,
  set_location,
  advance1,
  advance2,
  advance4,
  offset_extended,
  restore_extended,
  undefined,
  same_value,
  in_register,
  remember_state,
  restore_state,
  cfa,
  cfa_register,
  cfa_offset,
  cfa_expression,
  expression,
  offset_signed,
  cfa_signed,
  cfa_offset_signed,
  value_offset,
  value_offset_signed,
  value_expression,
  negate_signing_with_pc = 0x2c,
  negate_signing,
  arguments_size,
  negative_offset,
};

using Kind = RegisterState::Kind;

class Machine {
 public:
  Machine(Range instructions, const CommonInfo& common, Range function,
          std::vector<RuleFrom>& rules)
      : reader_(instructions),
        common_(common),
        function_(function),
        rules_(rules),
        state_(common.initial),
        pc_(function.low) {}

  bool execute() {
    while (!reader_.at_end()) execute(reader_.byte());
    move_to(function_.high);
    return reader_.ok();
  }

  [[nodiscard]] const FrameState& state() const { return state_; }

 private:
  static constexpr std::size_t kMaxRemembered = 64;

  void execute(std::uint8_t code) {
    const std::uint64_t operand = code & 0x3fU;
    switch (static_cast<Op>(code < 0x40 ? code : code & 0xc0)) {
      case Op::advance:
        return advance(operand);
      case Op::advance1:
        return advance(reader_.byte());
      case Op::advance2:
        return advance(reader_.fixed<std::uint16_t>());
      case Op::advance4:
        return advance(reader_.fixed<std::uint32_t>());
      case Op::set_location:
        return move_to(reader_.pointer(common_.pointer_encoding));
      case Op::offset:
        return set(operand, {Kind::at_cfa, factored(reader_.uleb())});
      case Op::restore:
        return restore(operand);
      case Op::restore_extended:
        return restore(reader_.uleb());
      case Op::remember_state:
        return remember_state();
      case Op::restore_state:
        return restore_state();
      case Op::cfa:
      case Op::cfa_signed:
        state_.cfa = {Rule::Kind::offset, reader_.uleb()};
        return read_cfa_offset(static_cast<Op>(code) == Op::cfa_signed);
      case Op::cfa_offset:
        return read_cfa_offset(false);
      case Op::cfa_offset_signed:
        return read_cfa_offset(true);
      case Op::cfa_register:
        state_.cfa = {Rule::Kind::offset, reader_.uleb(), plain_offset_};
        return;
      case Op::cfa_expression:
        state_.cfa = cfa_from_expression(block());
        return;
      case Op::arguments_size:
        reader_.uleb();
        return;
      // Signatures are stripped whether there is one or not.
      case Op::negate_signing:
      case Op::negate_signing_with_pc:
      case Op::nop:
        return;
      default: {
        const std::uint64_t number = reader_.uleb();
        return set(number, read_register_state(static_cast<Op>(code), number));
      }
    }
  }

  RegisterState read_register_state(Op op, std::uint64_t number) {
    switch (op) {
      case Op::offset_extended:
        return {Kind::at_cfa, factored(reader_.uleb())};
      case Op::offset_signed:
        return {Kind::at_cfa, factored(reader_.sleb())};
      case Op::negative_offset:
        return {Kind::at_cfa, factored(0 - reader_.uleb())};
      case Op::undefined:
        return {Kind::undefined};
      case Op::same_value:
        return {Kind::same};
      case Op::in_register:
        return {Kind::in_register, static_cast<std::int64_t>(reader_.uleb())};
      case Op::expression:
        return register_from_expression(block());
      case Op::value_offset:
      case Op::value_offset_signed:
        // "The stack pointer is the CFA" goes without saying.
        return {reader_.uleb() == 0 && number == arch::kDwarfSp ? Kind::same
                                                                : Kind::not_understood};
      case Op::value_expression:
        block();
        return {Kind::not_understood};
      default:
        reader_.fail();
        return {};
    }
  }

  Range block() { return reader_.take(reader_.uleb()); }

  // Unsigned, since damaged operands overflow.
  template <class Integer>
  [[nodiscard]] std::int64_t factored(Integer value) const {
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(value) *
                                     static_cast<std::uint64_t>(common_.data_factor));
  }

  void read_cfa_offset(bool is_signed) {
    plain_offset_ =
        is_signed ? factored(reader_.sleb()) : static_cast<std::int64_t>(reader_.uleb());
    if (state_.cfa.kind == Rule::Kind::offset) state_.cfa.offset = plain_offset_;
  }

  // Null for a register that walks do not need.
  [[nodiscard]] RegisterState FrameState::*member_for(std::uint64_t number) const {
    if (number == common_.return_register) return &FrameState::pc;
    if (number == arch::kDwarfSp) return &FrameState::sp;
    if (number == arch::kDwarfFp) return &FrameState::fp;
    return number == arch::kDwarfSpare ? &FrameState::spare : nullptr;
  }

  void set(std::uint64_t number, RegisterState value) {
    if (const auto member = member_for(number)) state_.*member = value;
  }

  void restore(std::uint64_t number) {
    if (const auto member = member_for(number)) state_.*member = common_.initial.*member;
  }

  void remember_state() {
    if (remembered_.size() == kMaxRemembered) return reader_.fail();
    remembered_.push_back(state_);
  }

  void restore_state() {
    if (remembered_.empty()) return reader_.fail();
    state_ = remembered_.back();
    remembered_.pop_back();
    if (state_.cfa.kind == Rule::Kind::offset) plain_offset_ = state_.cfa.offset;
  }

  void advance(std::uint64_t units) { move_to(pc_ + units * common_.code_factor); }

  void move_to(Address pc) {
    if (pc < pc_) return reader_.fail();
    pc = lesser(pc, function_.high);
    if (pc == pc_) return;
    rules_.push_back({pc_, rule_for(state_, common_.return_register, common_.is_signal_frame)});
    pc_ = pc;
  }

  ByteReader reader_;
  const CommonInfo& common_;
  Range function_;
  std::vector<RuleFrom>& rules_;
  FrameState state_;
  Address pc_;
  // Hand-written code goes back from an expression by naming a register alone.
  std::int64_t plain_offset_ = state_.cfa.offset;
  std::vector<FrameState> remembered_;
};

}  // namespace

bool run_initial_instructions(Range instructions, CommonInfo& common) {
  std::vector<RuleFrom> none;
  Machine machine(instructions, common, {}, none);
  const bool ok = machine.execute();
  common.initial = machine.state();
  return ok;
}

bool run_instructions(Range instructions, const CommonInfo& common, Range function,
                      std::vector<RuleFrom>& rules) {
  rules.clear();
  return Machine(instructions, common, function, rules).execute();
}

}  // namespace sigwalk::internal
