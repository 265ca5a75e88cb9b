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

// The linker describes its stubs here, which leaves musl's and Valgrind's trampolines.
inline CodeKind classify(const Code& code) noexcept {
  constexpr std::uint64_t kLoadCallNumber = 0x0f'0000000f'c0c748;  // mov $15, %rax; and half of
  constexpr std::uint16_t kSystemCall = 0x050f;                    // syscall.
  for (const std::ptrdiff_t start : {0, -7}) {
    if (code.at<std::uint64_t>(start) == kLoadCallNumber &&
        code.at<std::uint16_t>(start + 7) == kSystemCall) {
      return CodeKind::signal_return;
    }
  }
  return CodeKind::unknown;
}

}  // namespace sigwalk::internal::arch
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ARCH_X86_64_DWARF_H_
