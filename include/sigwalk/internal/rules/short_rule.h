// The common rules in 29 bits, which is how the cache and the tables hold them.

#ifndef SIGWALK_INTERNAL_RULES_SHORT_RULE_H_
#define SIGWALK_INTERNAL_RULES_SHORT_RULE_H_

#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/byte_reader.h"
#include "sigwalk/internal/rules/rule.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

//   cfa = (from_fp ? fp : sp) + size,  pc' = [cfa - pc_depth],  fp' = [cfa - pc_depth - fp_gap]
// where an fp_gap of 0 leaves fp as it is.
struct ShortRule {
  static constexpr int kBits = 29;

  // The frame record's rule is 0, which makes it the cheapest to test for. The
  // others have size 0, and so lead to no caller if they are applied.
  static constexpr std::uint64_t kFrameRecord = 0;
  static constexpr std::uint64_t kNone = 1 << 16;     // The module has no rule.
  static constexpr std::uint64_t kRoot = 2 << 16;     // There is no caller.
  static constexpr std::uint64_t kSignal = 3 << 16;   // The caller is in the kernel's context.
  static constexpr std::uint64_t kLong = 4 << 16;     // It takes a whole Rule to say.
  static constexpr std::uint64_t kOutside = 5 << 16;  // There was no module.
  static constexpr std::uint64_t kNoCode = 6 << 16;   // There was nothing to run.
  // pc' = lr,  sp' = sp + pushed.  The higher bits have `pushed`.
  static constexpr std::uint64_t kInLinkRegister = 7 << 16;

  // Higher bits are ignored.
  std::uint64_t bits;

  [[nodiscard]] constexpr bool from_fp() const noexcept { return (bits & 1) != 0; }
  [[nodiscard]] constexpr Address size() const noexcept { return bits & 0xfff8; }
  [[nodiscard]] constexpr Address pc_depth() const noexcept {
    return arch::kHasLinkRegister ? (bits >> 16 & 0xff) * kWordSize + kWordSize : kWordSize;
  }
  [[nodiscard]] constexpr Address fp_gap() const noexcept {
    return (bits >> 24 & 0x1f) * kWordSize;
  }

  [[nodiscard]] constexpr bool is_in_link_register() const noexcept {
    return arch::kHasLinkRegister && (bits & 0x7ffff) == kInLinkRegister;
  }
  [[nodiscard]] constexpr Address pushed() const noexcept { return (bits >> 19 & 0x3ff) * 16; }

  // Whether it gives the caller by itself.
  [[nodiscard]] constexpr bool leads_to_caller() const noexcept {
    return bits == kFrameRecord || size() != 0 || is_in_link_register();
  }

  // For code that has pushed so many bytes since it was called.
  static constexpr ShortRule after_call(Address pushed) noexcept {
    return {arch::kHasLinkRegister ? kInLinkRegister | pushed / 16 << 19 : pushed + kWordSize};
  }

  static constexpr ShortRule packed(bool from_fp, Address size, Address pc_depth,
                                    Address fp_gap) noexcept {
    return {(from_fp ? 1U : 0U) | (size & 0xfff8) | ((pc_depth / kWordSize - 1) & 0xff) << 16 |
            (fp_gap / kWordSize & 0x1f) << 24};
  }

  // What kFrameRecord stands for.
  static constexpr ShortRule frame_record_in_full() noexcept {
    return packed(true, 2 * kWordSize, kWordSize, kWordSize);
  }
};

// Other code may mark frames as signal frames too, with a layout of its own. On x86-64 the
// kernel's is known by its CFA, which is the stack pointer in the context.
inline bool has_kernel_layout(const Rule& rule, ModuleBytes& bytes) noexcept {
  constexpr std::uint8_t kRegisterPlus0 = 0x70;
  if (arch::kHasLinkRegister) return true;
  ByteReader reader(bytes, rule.expression);
  return rule.cfa == Rule::Cfa::expression && reader.uleb() != 0 &&
         reader.byte() == kRegisterPlus0 + arch::kDwarfSp &&
         reader.sleb() == arch::kContextFromSp + arch::kContextSp;
}

[[gnu::noinline]] inline ShortRule shorten(const Rule& rule, ModuleBytes& bytes) noexcept {
  using Kind = Location::Kind;
  const Location pc = rule.pc();
  const Location fp = rule.columns[arch::kDwarfFp];
  const Location sp = rule.columns[arch::kDwarfSp];
  if (rule.is_signal_frame && has_kernel_layout(rule, bytes)) return {ShortRule::kSignal};
  if (pc.kind() == Kind::undefined) return {ShortRule::kRoot};
  const bool has_pc = pc.kind() != Kind::too_far &&
                      (pc.kind() != Kind::same || rule.return_column < arch::kDwarfRegisters);
  if (rule.cfa == Rule::Cfa::unknown || !has_pc) return {ShortRule::kNone};

  const bool from_fp = rule.base == arch::kDwarfFp;
  const bool saves_fp = fp.kind() == Kind::at_cfa;
  const bool keeps_fp = fp.kind() == Kind::same || fp.kind() == Kind::undefined;
  const bool sp_is_cfa = sp.kind() == Kind::same || (sp.kind() == Kind::from_cfa && sp.n() == 0);
  if (rule.is_signal_frame || rule.cfa != Rule::Cfa::offset || !sp_is_cfa ||
      !(from_fp || rule.base == arch::kDwarfSp) || !(saves_fp || keeps_fp)) {
    return {ShortRule::kLong};
  }
  if (pc.kind() == Kind::same && rule.return_column == arch::kDwarfReturn && !from_fp && keeps_fp) {
    const ShortRule leaf = ShortRule::after_call(rule.offset);
    return leaf.pushed() == rule.offset ? leaf : ShortRule{ShortRule::kLong};
  }
  if (pc.kind() != Kind::at_cfa) return {ShortRule::kLong};
  const Address pc_depth = 0 - pc.n();
  const Address fp_gap = saves_fp ? pc.n() - fp.n() : 0;
  if (from_fp && rule.offset == 2 * kWordSize && pc_depth == kWordSize && fp_gap == kWordSize) {
    return {ShortRule::kFrameRecord};
  }
  const ShortRule packed = ShortRule::packed(from_fp, rule.offset, pc_depth, fp_gap);
  const bool fits = packed.size() == rule.offset && rule.offset != 0 &&
                    packed.pc_depth() == pc_depth && packed.fp_gap() == fp_gap;
  return fits && saves_fp == (fp_gap != 0) ? packed : ShortRule{ShortRule::kLong};
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_RULES_SHORT_RULE_H_
