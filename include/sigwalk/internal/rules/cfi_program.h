// Runs DWARF's call frame instructions. It is the only reader of them: walks, UnwindTables and
// CodeRegistration all come here. It takes time in proportion to a function's instructions, and
// a fixed amount of stack to find one rule.

#ifndef SIGWALK_INTERNAL_RULES_CFI_PROGRAM_H_
#define SIGWALK_INTERNAL_RULES_CFI_PROGRAM_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/byte_reader.h"
#include "sigwalk/internal/rules/records.h"
#include "sigwalk/internal/rules/rule.h"
#include "sigwalk/internal/words.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class CfiProgram {
 public:
  // `rule` is where the program keeps its state, and leaves its result.
  [[gnu::always_inline]] CfiProgram(ModuleBytes& bytes, const Function& function,
                                    Rule& rule) noexcept
      : bytes_(bytes),  // NOLINT(*.UninitializedObject): begin() sets initial_.
        function_(function),
        rule_(rule),
        reader_(bytes, function.common.instructions),
        pc_(function.code.low) {}

  // Leaves the rule of the instruction at `pc`. False if the instructions up to it are damaged.
  //
  // A state is remembered only to be restored. If that happens before `pc`, all between can be
  // passed over, and if not, the state is never needed. So none has to be stored.
  [[gnu::always_inline]] bool run_to(Address pc) noexcept {
    begin();
    for (int depth = 0; !reader_.at_end() && pc_ <= pc;) {
      const Event event = execute(Mode::apply);
      if (event == Event::restore) reader_.fail();
      if (event == Event::remember && !pass_over_remembered(pc) && ++depth > kMaxRemembered) {
        reader_.fail();
      }
    }
    correct(rule_);
    return reader_.ok();
  }

  // Calls visit(pc, rule) for each rule in turn, which holds from that pc on. False if the
  // instructions are damaged. Not for handlers: each remembered state takes stack.
  template <class Visit>
  bool run_all(Visit visit) {
    const auto emit = [&](Address from) {
      if (from >= function_.code.high) return;
      Rule corrected = rule_;
      correct(corrected);
      visit(from, corrected);
    };
    begin();
    if (run_until_restored(emit, 0)) reader_.fail();
    if (reader_.ok()) emit(pc_);
    return reader_.ok();
  }

 private:
  static constexpr int kMaxRemembered = 64;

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
    set_signing = 0x2b,  // DW_CFA_AARCH64_set_ra_state
    negate_signing_with_pc,
    negate_signing,
    arguments_size,
    negative_offset,
  };

  // What an instruction leaves for its caller to do.
  enum class Event { none, remember, restore };

  // An instruction that is passed over only moves the pc.
  enum class Mode { apply, pass_over };

  using Kind = Location::Kind;

  // Runs the CIE's instructions, and turns to the FDE's.
  [[gnu::always_inline]] void begin() noexcept {
    clear_words(rule_);
    clear_words(initial_);
    rule_.origin = function_.instructions.low;
    rule_.return_column = function_.common.return_column;
    rule_.is_signal_frame = function_.common.is_signal_frame;
    while (!reader_.at_end()) {
      if (execute(Mode::apply) != Event::none || pc_ != function_.code.low) reader_.fail();
    }
    copy_words(rule_, initial_);
    if (reader_.ok()) reader_ = ByteReader(bytes_, function_.instructions);
    is_lazy_resolver_ = arch::kHasLinkRegister && starts_as_lazy_resolver();
  }

  // False, having changed nothing, if the state that was just remembered is not restored by `pc`.
  [[gnu::always_inline]] bool pass_over_remembered(Address pc) noexcept {
    const ByteReader start = reader_;
    const Address start_pc = pc_;
    for (int depth = 1; !reader_.at_end() && pc_ <= pc;) {
      const Event event = execute(Mode::pass_over);
      if (event == Event::remember) ++depth;
      if (event == Event::restore && --depth == 0) return true;
    }
    reader_ = start;
    pc_ = start_pc;
    return false;
  }

  template <class Emit>
  bool run_until_restored(Emit& emit, int depth) {  // NOLINT(misc-no-recursion): it is bounded.
    while (!reader_.at_end()) {
      const Address from = pc_;
      const Event event = execute(Mode::apply);
      if (pc_ != from && reader_.ok()) emit(from);
      if (event == Event::restore) return true;
      if (event != Event::remember) continue;
      if (depth == kMaxRemembered) reader_.fail();
      const Rule remembered = rule_;
      if (run_until_restored(emit, depth + 1)) rule_ = remembered;
    }
    return false;
  }

  [[gnu::noinline]] Event execute(Mode mode) noexcept {
    const std::uint8_t code = reader_.byte();
    const std::uint64_t operand = code & 0x3fU;
    const auto op = static_cast<Op>(code < 0x40 ? code : code & 0xc0);
    switch (op) {
      case Op::remember_state:
        return Event::remember;
      case Op::restore_state:
        return Event::restore;
      case Op::advance:
        move_to(pc_ + operand * function_.common.code_factor);
        break;
      case Op::advance1:
      case Op::advance2:
      case Op::advance4: {
        const std::size_t size = std::size_t{1} << (code - static_cast<int>(Op::advance1));
        move_to(pc_ + reader_.sized(size, false) * function_.common.code_factor);
        break;
      }
      case Op::set_location:
        move_to(reader_.pointer(function_.common.pointer_encoding));
        break;
      case Op::cfa:
      case Op::cfa_signed:
      case Op::cfa_register:
      case Op::cfa_offset:
      case Op::cfa_offset_signed:
      case Op::cfa_expression:
        define_cfa(op, mode);
        break;
      // Signatures are stripped whether there is one or not, so their state is of no use.
      case Op::set_signing:
        reader_.uleb();
        reader_.sleb();
        break;
      case Op::arguments_size:
        reader_.uleb();
        break;
      case Op::negate_signing:
      case Op::negate_signing_with_pc:
      case Op::nop:
        break;
      default: {
        const std::uint64_t column = code < 0x40 ? reader_.uleb() : operand;
        const Location location = read_location(op, column);
        if (column < Rule::kColumns && mode == Mode::apply) rule_.columns[column] = location;
      }
    }
    return Event::none;
  }

  [[gnu::always_inline]] Location read_location(Op op, std::uint64_t column) noexcept {
    const std::uint64_t factor = function_.common.data_factor;
    switch (op) {
      case Op::offset:
      case Op::offset_extended:
        return {Kind::at_cfa, reader_.uleb() * factor};
      case Op::offset_signed:
        return {Kind::at_cfa, reader_.sleb() * factor};
      case Op::negative_offset:
        return {Kind::at_cfa, 0 - reader_.uleb() * factor};
      case Op::value_offset:
        return {Kind::from_cfa, reader_.uleb() * factor};
      case Op::value_offset_signed:
        return {Kind::from_cfa, reader_.sleb() * factor};
      case Op::restore:
      case Op::restore_extended:
        return column < Rule::kColumns ? initial_.columns[column] : Kind::same;
      case Op::undefined:
        return Kind::undefined;
      case Op::same_value:
        return Kind::same;
      case Op::in_register:
        return {Kind::in_register, reader_.uleb()};
      case Op::expression:
        return {Kind::at_expression, block() - rule_.origin};
      case Op::value_expression:
        return {Kind::expression, block() - rule_.origin};
      default:
        reader_.fail();
        return Kind::undefined;
    }
  }

  // What an instruction does not name stays. Hand-written code relies on that, and goes back from
  // an expression by naming a register alone.
  [[gnu::always_inline]] void define_cfa(Op op, Mode mode) noexcept {
    const bool applies = mode == Mode::apply;
    if (op == Op::cfa_expression) {
      const Address expression = block();
      if (applies) rule_.cfa = Rule::Cfa::expression;
      if (applies) rule_.expression = expression;
      return;
    }
    if (op != Op::cfa_offset && op != Op::cfa_offset_signed) {
      const std::uint64_t base = reader_.uleb();
      if (applies)
        rule_.cfa = base < arch::kDwarfRegisters ? Rule::Cfa::offset : Rule::Cfa::unknown;
      if (applies) rule_.base = static_cast<std::uint8_t>(base);
    }
    if (op != Op::cfa_register) {
      const bool is_signed = op == Op::cfa_signed || op == Op::cfa_offset_signed;
      const Address offset =
          is_signed ? reader_.sleb() * function_.common.data_factor : reader_.uleb();
      if (applies) rule_.offset = offset;
    }
  }

  // Passes over an expression, and returns where it is.
  Address block() noexcept {
    const Address start = reader_.rest().low;
    reader_.take(reader_.uleb());
    return start;
  }

  void move_to(Address pc) noexcept {
    if (pc < pc_) return reader_.fail();
    pc_ = pc;
  }

  // On aarch64, glibc's lazy resolver leaves out of its CFA the two words that the stub has
  // pushed. It is known by its first rule, in which the return address lies above the CFA. That may
  // come after a landing pad.
  [[nodiscard]] bool starts_as_lazy_resolver() const noexcept {
    constexpr std::uint32_t kAdvanceByOne = 0x41;
    constexpr std::uint32_t kReturnAddressAboveCfa = 0x7f1e11;  // offset_extended_sf x30, -1
    auto start = ByteReader(reader_).fixed<std::uint32_t>();
    if ((start & 0xff) == kAdvanceByOne) start >>= 8;
    return (start & 0xffffff) == kReturnAddressAboveCfa;
  }

  void correct(Rule& rule) const noexcept {
    if (!arch::kHasLinkRegister || !is_lazy_resolver_) return;
    rule.offset += 2 * kWordSize;
    for (Location& location : rule.columns) {
      if (location.kind() != Kind::at_cfa) continue;
      // Once the words are popped, a signal may overwrite them.
      location =
          rule.offset == 0 ? Kind::same : Location(Kind::at_cfa, location.n() - 2 * kWordSize);
    }
  }

  ModuleBytes& bytes_;
  const Function& function_;
  Rule& rule_;
  ByteReader reader_;
  Address pc_;  // From where the rule holds that is being made.
  bool is_lazy_resolver_ = false;
  Rule initial_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_CFI_PROGRAM_H_
