// The part of a port that only unwind tables need, in sigwalk::internal::arch:
//
//   kDwarfSp, kDwarfFp, kDwarfReturn   DWARF's numbers for these registers.
//   kDwarfSpare          One more register that a frame may be based on across calls.
//   kDwarfRegisters      Lower numbers are general registers.
//   context_offset(n)    Where ucontext_t holds such a register.
//   kContextFromSp       Where the kernel's ucontext_t lies when a handler returns.
//   classify(code)       What code without a rule is doing, from its instructions.

#ifndef SIGWALK_INTERNAL_ARCH_DWARF_H_
#define SIGWALK_INTERNAL_ARCH_DWARF_H_

#include "sigwalk/internal/arch/arch.h"

#if defined(__x86_64__)
#include "sigwalk/internal/arch/x86_64_dwarf.h"
#else
#include "sigwalk/internal/arch/aarch64_dwarf.h"
#endif

#endif  // SIGWALK_INTERNAL_ARCH_DWARF_H_
