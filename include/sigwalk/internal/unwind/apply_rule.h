// Applies a rule with care. Every load goes through the Reader: a rule says where to look, and
// never that it is safe to.
//
// PROGRESS: a return address that is not on the stack costs no stack, so a frame with one could
// repeat to the end of the address space. Only an interrupted frame may have one.

#ifndef SIGWALK_INTERNAL_UNWIND_APPLY_RULE_H_
#define SIGWALK_INTERNAL_UNWIND_APPLY_RULE_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/expression.h"
#include "sigwalk/internal/rules/rule.h"
#include "sigwalk/internal/rules/short_rule.h"
#include "sigwalk/internal/unwind/register_file.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// `rule` leads to a caller. On failure, `frame` is as it was.
template <class Reader>
[[gnu::noinline]] std::optional<Stop> apply_short_rule(ShortRule rule, Registers& frame,
                                                       Reader& reader) noexcept {
  if (rule.bits == ShortRule::kFrameRecord) rule = ShortRule::frame_record_in_full();
  Registers caller{frame.lr, frame.sp + rule.pushed(), frame.fp, 0, true};
  if (rule.is_in_link_register()) {
    if (frame.pc_is_return_address) return Stop::end_of_chain;
  } else {
    caller.sp = (rule.from_fp() ? arch::strip_tag(frame.fp) : frame.sp) + rule.size();
    const Address pc_slot = caller.sp - rule.pc_depth();
    const Address fp_slot = pc_slot - rule.fp_gap();
    if (caller.sp <= frame.sp || caller.sp >= arch::kAddressLimit) return Stop::end_of_chain;
    // Compilers do not record that an epilogue has popped the register. Its slot is in the red
    // zone then, and if that cannot be read, the register will do.
    const auto stop = fp_slot != pc_slot ? read_word(reader, fp_slot, caller.fp) : std::nullopt;
    if (stop && fp_slot >= frame.sp) return stop;
    if (const auto pc_stop = read_word(reader, pc_slot, caller.pc)) return pc_stop;
  }
  caller.pc = arch::strip_signature(caller.pc);
  if (caller.pc == 0 || caller.sp >= arch::kAddressLimit) return Stop::end_of_chain;
  frame = caller;
  return std::nullopt;
}

// One application of a whole Rule.
template <class Reader>
class LongStep {
 public:
  // `others` is of this frame, or null.
  LongStep(const Rule& rule, ModuleBytes& bytes, const Registers& frame, RegisterFile* others,
           Reader& reader) noexcept
      : rule_(rule), bytes_(bytes), frame_(frame), others_(others), reader_(reader) {}

  // On success `others` is of the caller. After a failure, stop() is what memory has made the
  // walk end; if there is none, the rule could not be followed.
  [[gnu::always_inline]] bool find_caller(Registers& caller) noexcept {
    if (rule_.cfa == Rule::Cfa::expression) {
      read_word(reader_, frame_.sp, cfa_);  // Brings the frame into view, where it mostly looks.
      if (!evaluate(rule_.expression, false, cfa_)) return false;
    } else {
      if (rule_.cfa == Rule::Cfa::unknown || !register_value(rule_.base, cfa_)) return false;
      cfa_ += rule_.offset;
    }
    cfa_ = arch::strip_tag(cfa_);

    caller = {0, cfa_, 0, 0, !rule_.is_signal_frame};
    if (rule_.columns[arch::kDwarfSp].kind() != Kind::same &&
        !callers_value(arch::kDwarfSp, caller.sp)) {
      return false;
    }
    caller.sp = arch::strip_tag(caller.sp);
    if (caller.sp < frame_.sp || caller.sp >= arch::kAddressLimit) return end(Stop::end_of_chain);
    own_part_ = {frame_.sp, caller.sp};
    if (!callers_value(rule_.return_column, caller.pc)) return false;
    const bool may_stay = !frame_.pc_is_return_address && caller.pc_is_return_address;
    caller.pc = arch::strip_signature(caller.pc);
    if (caller.pc == 0 || !(may_stay || own_part_.contains(last_slot_)))
      return end(Stop::end_of_chain);
    if (rule_.columns[arch::kDwarfFp].kind() == Kind::undefined) {
      caller.fp = frame_.fp;
    } else if (!callers_value(arch::kDwarfFp, caller.fp)) {
      return false;
    }
    if (others_ != nullptr) follow_others();
    return true;
  }

  [[nodiscard]] std::optional<Stop> stop() const noexcept { return stop_; }

  // These two are for expressions.

  [[gnu::noinline]] bool register_value(Address number, Address& value) noexcept {
    if (number == arch::kDwarfSp || number == arch::kDwarfFp) {
      value = number == arch::kDwarfSp ? frame_.sp : frame_.fp;
    } else if (number == arch::kDwarfReturn) {
      value = arch::kHasLinkRegister ? frame_.lr : frame_.pc;
      return !arch::kHasLinkRegister || !frame_.pc_is_return_address;
    } else if (number >= arch::kDwarfRegisters) {
      value = arch::constant_register(number);
      return value != 0;
    } else {
      return others_ != nullptr && others_->get(number, reader_, value);
    }
    return true;
  }

  [[gnu::noinline]] bool load(Address address, Address& value) noexcept {
    stop_ = reader_.peek(arch::strip_tag(address), value);
    return !stop_;
  }

 private:
  using Kind = Location::Kind;

  bool end(Stop stop) noexcept {
    stop_ = stop;
    return false;
  }

  [[gnu::noinline]] bool evaluate(Address address, bool starts_with_cfa, Address& value) noexcept {
    SIGWALK_INTERNAL_UNFILLED Expression expression(bytes_, address);
    if (starts_with_cfa) expression.push(cfa_);
    return expression.evaluate(*this, value);
  }

  [[gnu::noinline]] bool callers_value(std::size_t column, Address& value) noexcept {
    const Location location = rule_.columns[column];
    Address slot = cfa_ + location.n();
    last_slot_ = 0;
    switch (location.kind()) {
      case Kind::same:
      case Kind::in_register:
        return register_value(location.kind() == Kind::same ? column : location.n(), value);
      case Kind::from_cfa:
        value = slot;
        return true;
      case Kind::expression:
        return evaluate(rule_.origin + location.n(), true, value);
      case Kind::at_expression:
        if (!evaluate(rule_.origin + location.n(), true, slot)) return false;
        // Compilers do not record that an epilogue has popped a register. If its slot is found
        // through the frame pointer, which is the caller's by then, it lies outside the frame.
        if (is_saved_by_callee(column) && !own_part_.contains(arch::strip_tag(slot))) {
          return register_value(column, value);
        }
        [[fallthrough]];
      case Kind::at_cfa:
        last_slot_ = arch::strip_tag(slot);
        stop_ = read_word(reader_, last_slot_, value);
        return !stop_;
      default:
        return false;
    }
  }

  [[nodiscard]] bool is_saved_by_callee(std::size_t column) const noexcept {
    return column != rule_.return_column && column != arch::kDwarfSp;
  }

  // One register may be found through another, so those that need none are replaced last.
  [[gnu::always_inline]] void follow_others() noexcept {
    for (std::size_t turn = 0; turn < std::size_t{2} * arch::kDwarfRegisters; ++turn) {
      const std::size_t number = turn % arch::kDwarfRegisters;
      const Kind kind = rule_.columns[number].kind();
      if (kind == Kind::same || (kind == Kind::at_cfa) != (turn != number)) continue;
      Address value = 0;
      const bool is_found = callers_value(number, value);
      others_->replace(number, is_found, value);
    }
    others_->commit();
  }

  const Rule& rule_;
  ModuleBytes& bytes_;
  const Registers& frame_;
  RegisterFile* others_;
  Reader& reader_;
  Address cfa_ = 0;
  Range own_part_;         // Of the stack: from this frame's stack pointer to its caller's.
  Address last_slot_ = 0;  // Where callers_value() last loaded from; 0 if it did not.
  std::optional<Stop> stop_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_APPLY_RULE_H_
