// Evaluates DWARF expressions, in a bounded number of steps. Registers and memory come from a
// Values, which has
//   register_value(number, value)  and  load(address, value)
// Each returns false if it cannot give the value.

#ifndef SIGWALK_INTERNAL_RULES_EXPRESSION_H_
#define SIGWALK_INTERNAL_RULES_EXPRESSION_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/byte_reader.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class Expression {
 public:
  // `address` is that of its length.
  Expression(ModuleBytes& bytes, Address address) noexcept  // NOLINT(*.UninitializedObject)
      : bytes_(bytes), reader_(bytes, address) {
    code_ = reader_.take(reader_.uleb());
    reader_ = ByteReader(bytes, code_);
  }

  void push(Address value) noexcept {
    if (depth_ == kMaxDepth) return reader_.fail();
    stack_[depth_++] = value;
  }

  template <class Values>
  [[gnu::always_inline]] bool evaluate(Values& values, Address& result) noexcept {
    for (int steps = 0; !reader_.at_end(); ++steps) {
      const std::uint8_t op = reader_.byte();
      Address value = 0;
      if (steps == kMaxSteps) return false;
      if (op == kDeref || op == kDerefSize) {
        const std::size_t size = op == kDeref ? kWordSize : reader_.byte();
        const Address address = pop();
        const std::size_t skipped = address % kWordSize;
        if (!reader_.ok() || size == 0 || skipped + size > kWordSize ||
            !values.load(address - skipped, value)) {
          return false;
        }
        push(value >> 8 * skipped & ~Address{0} >> 8 * (kWordSize - size));
      } else if ((op >= kRegister0 && op <= kRegisterX) || op == kRegisterPlusX) {
        const Address number = op >= kRegisterX ? reader_.uleb() : (op - kRegister0) % 32U;
        if (!values.register_value(number, value)) return false;
        push(op >= kRegisterPlus0 && op != kRegisterX ? value + reader_.sleb() : value);
      } else {
        compute(op);
      }
    }
    result = pop();
    return reader_.ok();
  }

 private:
  static constexpr int kMaxSteps = 200;
  static constexpr std::size_t kMaxDepth = 8;

  // The DW_OP_ operations.
  enum : std::uint8_t {
    kAddress = 0x03,
    kDeref = 0x06,
    kConstant1 = 0x08,  // And seven more, by size and sign.
    kConstantUnsigned = 0x10,
    kConstantSigned,
    kDuplicate,
    kDrop,
    kOver,
    kPick,
    kSwap,
    kRotate,
    kAbsolute = 0x19,
    kAnd,
    kDivide,
    kMinus,
    kModulo,
    kMultiply,
    kNegate,
    kNot,
    kOr,
    kPlus,
    kPlusConstant,
    kShiftLeft,
    kShiftRight,
    kShiftRightSigned,
    kXor,
    kBranch,
    kEqual,
    kAtLeast,
    kGreater,
    kAtMost,
    kLess,
    kNotEqual,
    kSkip,
    kLiteral0,
    kRegister0 = 0x50,
    kRegisterPlus0 = 0x70,
    kRegisterX = 0x90,
    kRegisterPlusX = 0x92,
    kDerefSize = 0x94,
    kNop = 0x96,
  };

  static constexpr bool is_negative(Address value) noexcept { return value >> 63 != 0; }
  static constexpr Address magnitude(Address value) noexcept {
    return is_negative(value) ? 0 - value : value;
  }

  Address peek(std::size_t below_top) noexcept {
    if (below_top < depth_) return stack_[depth_ - 1 - below_top];
    reader_.fail();
    return 0;
  }

  Address pop() noexcept {
    const Address value = peek(0);
    if (depth_ != 0) --depth_;
    return value;
  }

  // What needs neither registers nor memory.
  [[gnu::noinline]] void compute(std::uint8_t op) noexcept {
    if (op >= kLiteral0 && op < kRegister0) return push(op - Address{kLiteral0});
    if (op >= kConstant1 && op < kConstantUnsigned) {
      return push(reader_.sized(std::size_t{1} << (op - kConstant1) / 2, op % 2 != 0));
    }
    switch (op) {
      case kNop:
        return;
      case kAddress:
        return push(reader_.sized(kWordSize, false));
      case kConstantUnsigned:
        return push(reader_.uleb());
      case kConstantSigned:
        return push(reader_.sleb());
      case kDuplicate:
      case kOver:
      case kPick:
        return push(peek(op == kPick ? reader_.byte() : op == kOver ? 1 : 0));
      case kDrop:
        return static_cast<void>(pop());
      case kSwap:
      case kRotate:
        return sink_top(op == kSwap ? 1 : 2);
      case kAbsolute:
        return push(magnitude(pop()));
      case kNegate:
        return push(0 - pop());
      case kNot:
        return push(~pop());
      case kPlusConstant:
        return push(pop() + reader_.uleb());
      case kSkip:
      case kBranch:
        return jump_if(op == kSkip || pop() != 0);
      default: {
        const Address right = pop();
        return push(combine(op, pop(), right));
      }
    }
  }

  void sink_top(std::size_t places) noexcept {
    const Address top = peek(0);
    if (places >= depth_) return reader_.fail();
    stack_[depth_ - 1] = stack_[depth_ - 2];
    stack_[depth_ - 2] = stack_[depth_ - 1 - places];
    stack_[depth_ - 1 - places] = top;
  }

  void jump_if(bool is_taken) noexcept {
    const Address distance = reader_.sized(2, true);
    const Address target = reader_.rest().low + distance;
    if (!is_taken || !reader_.ok()) return;
    if (target < code_.low) return reader_.fail();
    reader_ = ByteReader(bytes_, Range{target, code_.high});
  }

  Address combine(std::uint8_t op, Address left, Address right) noexcept {
    const bool is_less = static_cast<std::int64_t>(left) < static_cast<std::int64_t>(right);
    const Address sign = is_negative(left) ? ~Address{0} : 0;
    switch (op) {
      case kAnd:
        return left & right;
      case kOr:
        return left | right;
      case kXor:
        return left ^ right;
      case kPlus:
        return left + right;
      case kMinus:
        return left - right;
      case kMultiply:
        return left * right;
      case kShiftLeft:
        return right < 64 ? left << right : 0;
      case kShiftRight:
        return right < 64 ? left >> right : 0;
      case kShiftRightSigned:
        return ((left ^ sign) >> lesser(right, 63)) ^ sign;
      case kEqual:
      case kNotEqual:
        return (left == right) == (op == kEqual) ? 1 : 0;
      case kLess:
      case kAtLeast:
        return is_less == (op == kLess) ? 1 : 0;
      case kAtMost:
      case kGreater:
        return (is_less || left == right) == (op == kAtMost) ? 1 : 0;
      default:
        break;
    }
    if (op == kModulo && right != 0) return left % right;
    if (op == kDivide && right != 0) {
      const Address quotient = magnitude(left) / magnitude(right);
      return is_negative(left ^ right) ? 0 - quotient : quotient;
    }
    reader_.fail();
    return 0;
  }

  ModuleBytes& bytes_;
  ByteReader reader_;
  Range code_;
  std::size_t depth_ = 0;
  Address stack_[kMaxDepth];
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_EXPRESSION_H_
