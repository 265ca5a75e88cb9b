// aarch64 for unwind rules. dwarf.h says what each name means.

#ifndef SIGWALK_INTERNAL_ARCH_AARCH64_DWARF_H_
#define SIGWALK_INTERNAL_ARCH_AARCH64_DWARF_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>

#include "sigwalk/internal/arch/aarch64.h"
#include "sigwalk/internal/arch/code.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal::arch {

inline constexpr std::uint8_t kDwarfFp = 29;
inline constexpr std::uint8_t kDwarfSp = 31;
inline constexpr std::uint8_t kDwarfReturn = 30;
inline constexpr std::uint8_t kDwarfRegisters = 32;

inline std::size_t context_offset(unsigned number) noexcept {
  return kContextRegisters + number * kWordSize;
}

inline constexpr std::size_t kContextFromSp = 128;  // Past the siginfo_t.

// Neither the kernel's trampoline nor the linker's stubs have rules here.
inline CodeKind classify(const Code& code) noexcept {
  constexpr std::uint64_t kSignalReturn = 0xd4000001'd2801168;  // mov x8, #139; svc #0
  constexpr std::uint32_t kPush = 0xa9bf7bf0;                   // stp x16, x30, [sp, #-16]!
  const auto belongs_to_stub = [](std::uint32_t instruction) noexcept {
    return (instruction & 0x9f00001f) == 0x90000010 ||  // adrp x16, page
           (instruction & 0xffc003ff) == 0xf9400211 ||  // ldr x17, [x16, #offset]
           (instruction & 0xffc003ff) == 0x91000210 ||  // add x16, x16, #offset
           instruction == 0xd503219f ||                 // autia1716
           instruction == 0xd61f0220;                   // br x17
  };
  if (code.at<std::uint64_t>(0) == kSignalReturn || code.at<std::uint64_t>(-4) == kSignalReturn) {
    return CodeKind::signal_return;
  }
  const auto instruction = code.at<std::uint32_t>(0);
  if (instruction == kPush || instruction == 0xd503245f) return CodeKind::stub;  // bti c
  if (!belongs_to_stub(instruction)) return CodeKind::unknown;
  for (const std::ptrdiff_t before : {-4, -8, -12, -16}) {
    if (code.at<std::uint32_t>(before) == kPush) return CodeKind::stub_after_two_words;
  }
  return CodeKind::stub;
}

// A guess here takes its candidate from the link register, and needs to know only that it
// follows a call. So no branch is followed.
inline Branch call_before(const Code& code, Address, Range) noexcept {
  const auto instruction = code.at<std::uint32_t>(-4);
  const bool is_call = (instruction & 0xfc000000) == 0x94000000 ||  // bl
                       (instruction & 0xfefff000) == 0xd63f0000;    // blr, signed or not
  return {is_call ? Branch::Kind::computed : Branch::Kind::none};
}
inline Branch jump_at(const Code&, std::ptrdiff_t, Address, Range) noexcept { return {}; }
inline std::ptrdiff_t stub_preamble(const Code&) noexcept { return 0; }
inline bool frees_frame(const Code&, std::ptrdiff_t) noexcept { return false; }
inline std::size_t popped_by_epilogue(const Code&) noexcept { return 0; }

// VG, the 64-bit granules in a vector, on which the size of a frame with SVE values depends.
inline Address constant_register(Address number) noexcept {
  constexpr Address kVectorGranules = 46;
  constexpr Address kHardwareCapabilities = 16;
  constexpr Address kHasSve = 1 << 22;
  if (number != kVectorGranules || (bound_getauxval()(kHardwareCapabilities) & kHasSve) == 0)
    return 0;
  register Address granules asm("x0");
  asm volatile(".inst 0x04e0e3e0" : "=r"(granules));  // cntd x0
  return granules;
}

inline std::uint64_t ticks() noexcept {
  std::uint64_t count;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count) : : "memory");
  return count;
}

inline std::uint64_t ticks_in_a_moment() noexcept {
  std::uint64_t per_second;
  asm("mrs %0, cntfrq_el0" : "=r"(per_second));
  return per_second / 50'000;
}

inline auto bound_errno_location() noexcept {
  int* (*function)() noexcept;
  asm("adrp %0, :got:__errno_location; ldr %0, [%0, :got_lo12:__errno_location]" : "=r"(function));
  return function;
}

inline Address bound_find_object() noexcept {
  Address address;
  asm(".weak _dl_find_object; adrp %0, :got:_dl_find_object; ldr %0, [%0, "
      ":got_lo12:_dl_find_object]"
      : "=r"(address));
  return address;
}

inline Address bound_debug_address() noexcept {
  Address address;
  asm(".weak _dl_debug_addr; adrp %0, :got:_dl_debug_addr; ldr %0, [%0, :got_lo12:_dl_debug_addr]"
      : "=r"(address));
  return address;
}

}  // namespace sigwalk::internal::arch
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ARCH_AARCH64_DWARF_H_
