// How to find the caller from one instruction. The CFA is the caller's stack pointer.

#ifndef SIGWALK_INTERNAL_TABLES_RULE_H_
#define SIGWALK_INTERNAL_TABLES_RULE_H_

#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// It has no padding, so equal rules have equal bytes.
struct Rule {
  enum class Kind : std::uint8_t {
    none,      // Nothing is known.
    root,      // There is no caller.
    signal,    // The caller is in the kernel's context.
    offset,    // cfa = base + offset
    indirect,  // cfa = [base + offset] + extra
    plt,       // cfa = base + offset + (pc % 16 >= extra ? 8 : 0)
  };

  enum class Where : std::uint8_t {
    in_register,  // value = register n
    at_cfa,       // value = [cfa + n]
    at_fp,        // value = [fp + n]
  };

  static constexpr std::int16_t kSpareKept = 0;
  static constexpr std::int16_t kSpareLost = 1;

  Kind kind = Kind::none;
  std::uint8_t base = 0;
  Where pc_where = Where::in_register;
  Where fp_where = Where::in_register;
  std::int32_t offset = 0;
  std::int32_t pc = 0;
  std::int32_t fp = arch::kDwarfFp;
  std::int16_t extra = 0;
  std::int16_t spare = kSpareKept;  // Or else the spare register is at [cfa + spare].
};

inline constexpr std::int32_t kWord = kWordSize;

inline constexpr Rule kFrameRecordRule{Rule::Kind::offset,  arch::kDwarfFp, Rule::Where::at_cfa,
                                       Rule::Where::at_cfa, 2 * kWord,      -kWord,
                                       -2 * kWord};

// The rule for code that has pushed `pushed` bytes since it was called.
constexpr Rule rule_after_call(std::int32_t pushed) noexcept {
  if (arch::kHasLinkRegister) {
    return {Rule::Kind::offset,       arch::kDwarfSp, Rule::Where::in_register,
            Rule::Where::in_register, pushed,         arch::kDwarfReturn};
  }
  return {Rule::Kind::offset,       arch::kDwarfSp, Rule::Where::at_cfa,
          Rule::Where::in_register, pushed + kWord, -kWord};
}

constexpr Address plus(Address address, std::int32_t offset) noexcept {
  return address + static_cast<Address>(std::int64_t{offset});
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_TABLES_RULE_H_
