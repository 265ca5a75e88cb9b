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
      const auto op = static_cast<Op>(reader_.byte());
      Address value = 0;
      if (steps == kMaxSteps) return false;
      if (op == Op::deref || op == Op::deref_size) {
        const std::size_t size = op == Op::deref ? kWordSize : reader_.byte();
        const Address address = pop();
        const std::size_t skipped = address % kWordSize;
        if (!reader_.ok() || size == 0 || skipped + size > kWordSize ||
            !values.load(address - skipped, value)) {
          return false;
        }
        push(value >> 8 * skipped & ~Address{0} >> 8 * (kWordSize - size));
      } else if ((op >= Op::register0 && op <= Op::register_x) || op == Op::register_plus_x) {
        const Address number =
            op >= Op::register_x ? reader_.uleb() : index_from(Op::register0, op) % 32;
        if (!values.register_value(number, value)) return false;
        push(op >= Op::register_plus0 && op != Op::register_x ? value + reader_.sleb() : value);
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
  enum class Op : std::uint8_t {
    address = 0x03,
    deref = 0x06,
    constant1 = 0x08,  // And seven more, by size and sign.
    constant_unsigned = 0x10,
    constant_signed,
    duplicate,
    drop,
    over,
    pick,
    swap,
    rotate,
    absolute = 0x19,
    bit_and,
    divide,
    minus,
    modulo,
    multiply,
    negate,
    bit_not,
    bit_or,
    plus,
    plus_constant,
    shift_left,
    shift_right,
    shift_right_signed,
    bit_xor,
    branch,
    equal,
    at_least,
    greater,
    at_most,
    less,
    not_equal,
    skip,
    literal0,
    register0 = 0x50,
    register_plus0 = 0x70,
    register_x = 0x90,
    register_plus_x = 0x92,
    deref_size = 0x94,
    nop = 0x96,
  };

  static constexpr Address index_from(Op first, Op op) noexcept {
    return static_cast<Address>(op) - static_cast<Address>(first);
  }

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
  [[gnu::noinline]] void compute(Op op) noexcept {
    if (op >= Op::literal0 && op < Op::register0) return push(index_from(Op::literal0, op));
    if (op >= Op::constant1 && op < Op::constant_unsigned) {
      const Address form = index_from(Op::constant1, op);
      return push(reader_.sized(std::size_t{1} << form / 2, form % 2 != 0));
    }
    switch (op) {
      case Op::nop:
        return;
      case Op::address:
        return push(reader_.sized(kWordSize, false));
      case Op::constant_unsigned:
        return push(reader_.uleb());
      case Op::constant_signed:
        return push(reader_.sleb());
      case Op::duplicate:
      case Op::over:
      case Op::pick:
        return push(peek(op == Op::pick ? reader_.byte() : op == Op::over ? 1 : 0));
      case Op::drop:
        return static_cast<void>(pop());
      case Op::swap:
      case Op::rotate:
        return sink_top(op == Op::swap ? 1 : 2);
      case Op::absolute:
        return push(magnitude(pop()));
      case Op::negate:
        return push(0 - pop());
      case Op::bit_not:
        return push(~pop());
      case Op::plus_constant:
        return push(pop() + reader_.uleb());
      case Op::skip:
      case Op::branch:
        return jump_if(op == Op::skip || pop() != 0);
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

  Address combine(Op op, Address left, Address right) noexcept {
    const bool is_less = static_cast<std::int64_t>(left) < static_cast<std::int64_t>(right);
    const Address sign = is_negative(left) ? ~Address{0} : 0;
    switch (op) {
      case Op::bit_and:
        return left & right;
      case Op::bit_or:
        return left | right;
      case Op::bit_xor:
        return left ^ right;
      case Op::plus:
        return left + right;
      case Op::minus:
        return left - right;
      case Op::multiply:
        return left * right;
      case Op::shift_left:
        return right < 64 ? left << right : 0;
      case Op::shift_right:
        return right < 64 ? left >> right : 0;
      case Op::shift_right_signed:
        return ((left ^ sign) >> lesser(right, 63)) ^ sign;
      case Op::equal:
      case Op::not_equal:
        return (left == right) == (op == Op::equal) ? 1 : 0;
      case Op::less:
      case Op::at_least:
        return is_less == (op == Op::less) ? 1 : 0;
      case Op::at_most:
      case Op::greater:
        return (is_less || left == right) == (op == Op::at_most) ? 1 : 0;
      default:
        break;
    }
    if (op == Op::modulo && right != 0) return left % right;
    if (op == Op::divide && right != 0) {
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
