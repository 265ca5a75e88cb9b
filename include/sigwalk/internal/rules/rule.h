// How to find the caller from one instruction: all that .eh_frame says of the general registers.
// The CFA is an address in the frame, as a rule the caller's stack pointer.

#ifndef SIGWALK_INTERNAL_RULES_RULE_H_
#define SIGWALK_INTERNAL_RULES_RULE_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Where the caller's value of a register is.
class Location {
 public:
  enum class Kind {
    same,           // value = this frame's
    undefined,      // There is none.
    in_register,    // value = register n
    at_cfa,         // value = [cfa + n]
    from_cfa,       // value = cfa + n
    at_expression,  // value = [the expression at origin + n]
    expression,     // value = the expression at origin + n
    too_far,        // n does not fit.
  };

  Location() = default;
  constexpr Location(Kind kind, Address n = 0) noexcept  // NOLINT(google-explicit-constructor)
      : bits_(n + kLimit < 2 * kLimit
                  ? static_cast<std::uint32_t>(n << kKindBits) | static_cast<std::uint32_t>(kind)
                  : static_cast<std::uint32_t>(Kind::too_far)) {}

  [[nodiscard]] constexpr Kind kind() const noexcept { return Kind(bits_ % (1 << kKindBits)); }
  [[nodiscard]] constexpr Address n() const noexcept {
    return (Address{bits_ >> kKindBits} ^ kLimit) - kLimit;
  }

 private:
  static constexpr int kKindBits = 3;
  static constexpr Address kLimit = Address{1} << (31 - kKindBits);

  std::uint32_t bits_;
};

// All zeros is a blank one.
struct Rule {
  // The general registers, and on x86-64 the pc, which has a column of its own.
  static constexpr std::size_t kColumns = greater(arch::kDwarfRegisters, arch::kDwarfReturn + 1);

  enum class Cfa : std::uint8_t {
    unknown,
    offset,      // cfa = base + offset
    expression,  // cfa = the expression at `expression`
  };

  Address offset;
  Address expression;  // The address of its length, which its operations follow.
  Address origin;
  Cfa cfa;
  std::uint8_t base;
  std::uint8_t return_column;
  bool is_signal_frame;  // The caller was interrupted, and did not call.
  Location columns[kColumns];

  [[nodiscard]] Location pc() const noexcept { return columns[return_column]; }
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_RULE_H_
