// x86-64 for unwind rules. dwarf.h says what each name means.

#ifndef SIGWALK_INTERNAL_ARCH_X86_64_DWARF_H_
#define SIGWALK_INTERNAL_ARCH_X86_64_DWARF_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "sigwalk/internal/arch/code.h"
#include "sigwalk/internal/arch/x86_64.h"
#include "sigwalk/internal/config.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal::arch {

inline constexpr std::uint8_t kDwarfFp = 6;
inline constexpr std::uint8_t kDwarfSp = 7;
inline constexpr std::uint8_t kDwarfReturn = 16;
inline constexpr std::uint8_t kDwarfRegisters = 16;

inline std::size_t context_offset(unsigned number) noexcept {
  static constexpr std::uint8_t kSlots[kDwarfRegisters] = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  return kContextRegisters + kSlots[number] * kWordSize;
}

inline constexpr std::size_t kContextFromSp = 0;

// Versioned, since a linker might otherwise pick the code of another release, which knew fewer
// stubs.
inline namespace SIGWALK_INTERNAL_REVISION {

inline std::ptrdiff_t past_endbr64(const Code& code) noexcept {
  return code.at<std::uint32_t>(0) == 0xfa1e0ff3 ? 4 : 0;
}

inline constexpr std::uint16_t kMoveToR11 = 0xbb41;

// A stub is one of these, each perhaps after endbr64:
//   jmp *slot(%rip); padding
//   jmp *slot(%rip); push $index; jmp first
//   first: push module(%rip); jmp *resolver(%rip)
// or, from mold:
//   mov $index, %r11d; jmp *slot(%rip)
//   first: push %r11; push module(%rip); jmp *resolver(%rip)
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
  const auto moves_index = [&](std::ptrdiff_t at) noexcept {
    return pair(at) == kMoveToR11 && jumps(at + 6);
  };
  if (pushes_module(-6)) return CodeKind::stub_after_two_words;
  if (pushes_module(0) || pushes_index(-5)) return CodeKind::stub_after_one_word;
  const std::ptrdiff_t start = past_endbr64(code);
  const std::uint16_t next = pair(past_bnd(start) + 6);
  const bool is_padded = next == 0x9066 || next == 0x0f66 || next == 0x1f0f || next == 0xcccc;
  const bool pushes_r11 = pair(start) == 0x5341 && pushes_module(start + 2);
  const bool is_stub = pushes_index(start) || (jumps(start) && (is_padded || pushes_index(6))) ||
                       moves_index(start) || moves_index(-6) || pushes_r11;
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

inline std::ptrdiff_t stub_preamble(const Code& code) noexcept {
  std::ptrdiff_t size = past_endbr64(code);
  if (code.at<std::uint16_t>(size) == kMoveToR11) size += 6;
  return code.at<std::uint8_t>(size) == 0xf2 ? size + 1 : size;  // bnd
}

// What the 32-bit displacement of an instruction that ends at offset `end` refers to.
inline Address displaced(const Code& code, std::ptrdiff_t end, Address pc) noexcept {
  // Only the pc's own bytes are at hand, and a stub's jump may end a byte beyond them.
  if (end > static_cast<std::ptrdiff_t>(Code::kFromPc)) return 0;
  return pc + static_cast<Address>(end + code.at<std::int32_t>(end - 4));
}

// The length of an instruction of the opcode 0xff, from the byte that gives its operand.
constexpr std::ptrdiff_t length_with_operand(unsigned operand) noexcept {
  const unsigned mode = operand >> 6;
  const std::ptrdiff_t displacement = mode == 1 ? 1 : mode == 2 ? 4 : 0;
  return 2 + (mode != 3 && operand % 8 == 4 ? 1 : 0) + displacement;
}

inline Branch call_before(const Code& code, Address pc, Range range) noexcept {
  const Address target = displaced(code, 0, pc);
  if (code.at<std::uint8_t>(-5) == 0xe8 && range.contains(target)) {
    return {Branch::Kind::direct, target};
  }
  if (code.at<std::uint16_t>(-6) == 0x15ff) return {Branch::Kind::by_slot, target};
  for (std::ptrdiff_t length = 2; length <= 7; ++length) {
    const unsigned operand = code.at<std::uint8_t>(1 - length);
    // A scaled index without a base has a displacement that the operand's byte does not show.
    const bool fits = length_with_operand(operand) == length || (operand == 0x14 && length == 7);
    if (code.at<std::uint8_t>(-length) == 0xff && operand / 8 % 8 == 2 && fits) {
      return {Branch::Kind::computed};
    }
  }
  return {};
}

inline Branch jump_at(const Code& code, std::ptrdiff_t at, Address pc, Range range) noexcept {
  const unsigned opcode = code.at<std::uint8_t>(at);
  const unsigned operand = code.at<std::uint8_t>(at + 1);
  if (opcode == 0xe9 && range.contains(displaced(code, at + 5, pc))) {
    return {Branch::Kind::direct, displaced(code, at + 5, pc)};
  }
  if (opcode != 0xff || operand / 8 % 8 != 4) return {};
  if (operand == 0x25) return {Branch::Kind::by_slot, displaced(code, at + 6, pc)};
  return {Branch::Kind::computed};
}

inline bool frees_frame(const Code& code, std::ptrdiff_t at) noexcept {
  return (code.at<std::uint32_t>(at) & 0xfffdff) == 0xc48148;  // add $size, %rsp
}

inline std::size_t popped_by_epilogue(const Code& code) noexcept {
  const bool is_short = code.bytes[1] == 0x83;
  std::size_t size =
      is_short ? code.bytes[3] : code.at<std::uint32_t>(3 - std::ptrdiff_t{Code::kBefore});
  for (std::size_t at = is_short ? 4 : 7; at + 3 < sizeof code.bytes; ++at) {
    const unsigned byte = code.bytes[at];
    if (byte == 0xc3) return size;  // ret
    if (byte / 8 == 0x58 / 8) {     // pop
      size += kWordSize;
    } else if (byte == 0xc5) {  // vzeroupper
      at += 2;
    } else if (byte != 0x41 && byte != 0xf3) {  // The prefixes of those.
      break;
    }
  }
  return 0;
}

constexpr Address constant_register(Address) noexcept { return 0; }

inline std::uint64_t ticks() noexcept {
  std::uint32_t low;
  std::uint32_t high;
  asm volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
  return std::uint64_t{high} << 32 | low;
}

// The counter runs at the processor's nominal speed.
constexpr std::uint64_t ticks_in_a_moment() noexcept { return 50000; }

inline auto bound_errno_location() noexcept {
  int* (*function)() noexcept;
  asm("mov {__errno_location@GOTPCREL(%%rip), %0|%0, [rip + __errno_location@GOTPCREL]}"
      : "=r"(function));
  return function;
}

inline Address bound_find_object() noexcept {
  Address address;
  asm(".weak _dl_find_object; mov {_dl_find_object@GOTPCREL(%%rip), %0|%0, [rip + "
      "_dl_find_object@GOTPCREL]}"
      : "=r"(address));
  return address;
}

inline Address bound_debug_address() noexcept {
  Address address;
  asm(".weak _dl_debug_addr; mov {_dl_debug_addr@GOTPCREL(%%rip), %0|%0, [rip + "
      "_dl_debug_addr@GOTPCREL]}"
      : "=r"(address));
  return address;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal::arch
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ARCH_X86_64_DWARF_H_
