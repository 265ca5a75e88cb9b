// What is assumed of libc: that a thread's descriptor holds the base and size
// of its stack block in adjacent words, with the guard's size soon after. The
// offset differs between releases, so the words are recognised by their values.

#ifndef SIGWALK_INTERNAL_OS_LIBC_LAYOUT_H_
#define SIGWALK_INTERNAL_OS_LIBC_LAYOUT_H_

#include <elf.h>

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal::os {

#ifdef __GLIBC__
inline constexpr std::size_t kDescriptorSearchSize = 2048;
inline constexpr std::size_t kGuardSizeWord = 2;
#else
inline constexpr std::size_t kDescriptorSearchSize = 192;
inline constexpr std::size_t kGuardSizeWord = 4;
#endif

inline Address thread_descriptor() noexcept {
  return arch::strip_tag(arch::bound_pthread_self()());
}

// The kernel puts its random bytes above the main thread's first frame.
inline Address main_stack_anchor() noexcept { return arch::bound_getauxval()(AT_RANDOM); }

// Whether the words can describe a stack block with `descriptor` at its top.
// Look-alikes include (0, pointer), (thread id, pointer) and two pointers.
constexpr bool describes_stack_block(Address descriptor, Address base, Address size,
                                     Address guard_size) noexcept {
  constexpr Address kMaxSize = Address{1} << 40;
  if (base < kPageSize || base >= descriptor || size >= lesser(descriptor, kMaxSize)) return false;
  const Address below = descriptor - base;
  return size > below && size - below <= arch::kMaxAboveDescriptor && guard_size < below &&
         guard_size % kPageSize == 0;
}

}  // namespace sigwalk::internal::os
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_OS_LIBC_LAYOUT_H_
