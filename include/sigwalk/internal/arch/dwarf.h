// The part of a port that only walks by unwind rules need.

#ifndef SIGWALK_INTERNAL_ARCH_DWARF_H_
#define SIGWALK_INTERNAL_ARCH_DWARF_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/arch/code.h"
#include "sigwalk/internal/arch/port_check.h"

#if defined(__x86_64__)
#include "sigwalk/internal/arch/x86_64_dwarf.h"
#elif defined(__aarch64__)
#include "sigwalk/internal/arch/aarch64_dwarf.h"
#endif

namespace sigwalk::internal::arch {

// DWARF's numbers for these registers.
SIGWALK_INTERNAL_PORT_CONSTANT(std::uint8_t, kDwarfSp);
SIGWALK_INTERNAL_PORT_CONSTANT(std::uint8_t, kDwarfFp);
SIGWALK_INTERNAL_PORT_CONSTANT(std::uint8_t, kDwarfReturn);
// Lower numbers are general registers.
SIGWALK_INTERNAL_PORT_CONSTANT(std::uint8_t, kDwarfRegisters);
// Where the kernel's ucontext_t lies when a handler returns.
SIGWALK_INTERNAL_PORT_CONSTANT(std::size_t, kContextFromSp);

// Where ucontext_t holds a general register.
SIGWALK_INTERNAL_PORT_FUNCTION(std::size_t, context_offset(0U));
// What code without a rule is doing, from its instructions.
SIGWALK_INTERNAL_PORT_FUNCTION(CodeKind, classify(Code{}));
// The call that ends at the code's pc, which is given too; and the jump that starts so many bytes,
// less than 8, after it. A direct branch counts only if it stays within the range.
SIGWALK_INTERNAL_PORT_FUNCTION(Branch, call_before(Code{}, Address{}, Range{}));
SIGWALK_INTERNAL_PORT_FUNCTION(Branch, jump_at(Code{}, 0, Address{}, Range{}));
// How many bytes a stub has, at the code's pc, before its jump.
SIGWALK_INTERNAL_PORT_FUNCTION(std::ptrdiff_t, stub_preamble(Code{}));
// Whether an instruction that frees a frame starts so many bytes after the pc. And for code whose
// first byte starts such an instruction, how much is popped from there to a return; 0 if none
// follows.
SIGWALK_INTERNAL_PORT_FUNCTION(bool, frees_frame(Code{}, 0));
SIGWALK_INTERNAL_PORT_FUNCTION(std::size_t, popped_by_epilogue(Code{}));
// The value of a register that is the same in all frames; 0 for any other.
SIGWALK_INTERNAL_PORT_FUNCTION(Address, constant_register(Address{}));
// The processor's own clock, which no library can stand in for; and how far it runs in about
// 20 microseconds.
SIGWALK_INTERNAL_PORT_FUNCTION(std::uint64_t, ticks());
SIGWALK_INTERNAL_PORT_FUNCTION(std::uint64_t, ticks_in_a_moment());
// The addresses of _dl_find_object and _dl_debug_addr, bound at load time; 0 if libc lacks one.
SIGWALK_INTERNAL_PORT_FUNCTION(Address, bound_find_object());
SIGWALK_INTERNAL_PORT_FUNCTION(Address, bound_debug_address());
SIGWALK_INTERNAL_PORT_FUNCTION(int*, bound_errno_location()());

}  // namespace sigwalk::internal::arch

#endif  // SIGWALK_INTERNAL_ARCH_DWARF_H_
