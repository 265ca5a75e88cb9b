#include "lib/os/stacks.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "sigwalk/internal/arch/arch.h"

// Calls function(argument) with the stack pointer at `top`. Unwinders find the way back by the
// frame pointer.
extern "C" [[gnu::visibility("hidden")]] void sigwalk_call_on_stack(void* argument,
                                                                    void (*function)(void*),
                                                                    std::uintptr_t top);
asm(R"(
  .pushsection .text
  .p2align 4
  .globl sigwalk_call_on_stack
  .hidden sigwalk_call_on_stack
  .type sigwalk_call_on_stack, %function
sigwalk_call_on_stack:
  .cfi_startproc)"
#if defined(__x86_64__)
    R"(
  push %rbp;                   .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16
  mov %rsp, %rbp;              .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave;                       .cfi_def_cfa %rsp, 8; .cfi_restore %rbp)"
#elif defined(__aarch64__)
    R"(
  stp x29, x30, [sp, #-16]!;   .cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8
  mov x29, sp;                 .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], #16;     .cfi_def_cfa sp, 0; .cfi_restore x29; .cfi_restore x30)"
#else
#error "port sigwalk_call_on_stack"
#endif
    R"(
  ret
  .cfi_endproc
  .size sigwalk_call_on_stack, . - sigwalk_call_on_stack
  .popsection)");

namespace sigwalk::internal {

constexpr std::size_t kGuardSize = 64 << 10;  // The largest size of a page.
constexpr std::size_t kMappingSize = kGuardSize + SpareStack::kSize;

void call_on_stack(Address top, Callback<void()> work) {
  const auto start = [](void* callback) { (*static_cast<Callback<void()>*>(callback))(); };
  sigwalk_call_on_stack(&work, start, top & ~Address{15});
}

stack_t disable_alternate_stack() noexcept {
  stack_t none{};
  none.ss_flags = SS_DISABLE;
  stack_t before = none;
  arch::system_call(SYS_sigaltstack, address_of(&none), address_of(&before));
  return before;
}

void restore_alternate_stack(const stack_t& stack) noexcept {
  arch::system_call(SYS_sigaltstack, address_of(&stack));
}

SpareStack::~SpareStack() {
  if (low_ != 0) munmap(pointer_to(low_), kMappingSize);
}

Address SpareStack::top() {
  if (low_ == 0) {
    const long low = arch::system_call(SYS_mmap, 0, kMappingSize, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, ~Address{0}, 0);
    if (low < 0) return 0;
    low_ = static_cast<Address>(low);
    arch::system_call(SYS_mprotect, low_, kGuardSize, PROT_NONE);
  }
  return low_ + kMappingSize;
}

}  // namespace sigwalk::internal
