// x86-64 for unwind tables. dwarf.h says what each name means.

#ifndef SIGWALK_INTERNAL_ARCH_X86_64_DWARF_H_
#define SIGWALK_INTERNAL_ARCH_X86_64_DWARF_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "sigwalk/internal/arch/code.h"
#include "sigwalk/internal/arch/x86_64.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal::arch {

inline constexpr std::uint8_t kDwarfFp = 6;
inline constexpr std::uint8_t kDwarfSp = 7;
inline constexpr std::uint8_t kDwarfReturn = 16;
inline constexpr std::uint8_t kDwarfSpare = 3;  // rbx, for glibc's lazy resolver.
inline constexpr std::uint8_t kDwarfRegisters = 16;

inline std::size_t context_offset(unsigned number) noexcept {
  static constexpr std::uint8_t kSlots[kDwarfRegisters] = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  return kContextRegisters + kSlots[number] * kWordSize;
}

inline constexpr std::size_t kContextFromSp = 0;

// A stub is one of these, each perhaps after endbr64:
//   jmp *slot(%rip); padding
//   jmp *slot(%rip); push $index; jmp first
//   first: push module(%rip); jmp *resolver(%rip)
inline CodeKind classify_stub(const Code& code) noexcept {
  const auto byte = [&](std::ptrdiff_t at) noexcept { return code.at<std::uint8_t>(at); };
  const auto pair = [&](std::ptrdiff_t at) noexcept { return code.at<std::uint16_t>(at); };
  const auto past_bnd = [&](std::ptrdiff_t at) noexcept { return byte(at) == 0xf2 ? at + 1 : at; };
  const auto jumps = [&](std::ptrdiff_t at) noexcept { return pair(past_bnd(at)) == 0x25ff; };
  const auto pushes_module = [&](std::ptrdiff_t at) noexcept {
    return pair(at) == 0x35ff && jumps(at + 6);
  };
  const auto pushes_index = [&](std::ptrdiff_t at) noexcept {
    return byte(at) == 0x68 && byte(past_bnd(at + 5)) == 0xe9;
  };
  if (pushes_module(-6)) return CodeKind::stub_after_two_words;
  if (pushes_module(0) || pushes_index(-5)) return CodeKind::stub_after_one_word;
  const std::ptrdiff_t start = code.at<std::uint32_t>(0) == 0xfa1e0ff3 ? 4 : 0;  // endbr64
  const std::uint16_t next = pair(past_bnd(start) + 6);
  const bool is_padded = next == 0x9066 || next == 0x0f66 || next == 0x1f0f;
  const bool is_stub = pushes_index(start) || (jumps(start) && (is_padded || pushes_index(6)));
  return is_stub ? CodeKind::stub : CodeKind::unknown;
}

// musl's and Valgrind's trampolines have no rules, nor have LLD's stubs or a static program's.
inline CodeKind classify(const Code& code) noexcept {
  constexpr std::uint64_t kLoadCallNumber = 0x0f'0000000f'c0c748;  // mov $15, %rax; and half of
  constexpr std::uint16_t kSystemCall = 0x050f;                    // syscall.
  for (const std::ptrdiff_t start : {0, -7}) {
    if (code.at<std::uint64_t>(start) == kLoadCallNumber &&
        code.at<std::uint16_t>(start + 7) == kSystemCall) {
      return CodeKind::signal_return;
    }
  }
  return classify_stub(code);
}

}  // namespace sigwalk::internal::arch
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ARCH_X86_64_DWARF_H_
