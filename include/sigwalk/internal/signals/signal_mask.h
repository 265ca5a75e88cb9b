// Signal masks as the kernel has them, in one word, and with no call into libc.

#ifndef SIGWALK_INTERNAL_SIGNALS_SIGNAL_MASK_H_
#define SIGWALK_INTERNAL_SIGNALS_SIGNAL_MASK_H_

#include <sys/syscall.h>
#include <ucontext.h>

#include <csignal>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

inline constexpr int kLastSignal = 64;

// 0 if it is no signal.
constexpr std::uint64_t signal_bit(int signal) noexcept {
  return 1 <= signal && signal <= kLastSignal ? std::uint64_t{1} << (signal - 1) : 0;
}

inline std::uint64_t interrupted_mask(const ucontext_t& context) noexcept {
  std::uint64_t mask;
  __builtin_memcpy(&mask, &context.uc_sigmask, sizeof mask);
  return mask;
}

// It takes effect when the handler returns.
inline void set_interrupted_mask(ucontext_t& context, std::uint64_t mask) noexcept {
  __builtin_memcpy(&context.uc_sigmask, &mask, sizeof mask);
}

// Returns the mask as it was.
inline std::uint64_t change_mask(int how, std::uint64_t mask) noexcept {
  std::uint64_t before = 0;
  arch::system_call(SYS_rt_sigprocmask, static_cast<Address>(how), address_of(&mask),
                    address_of(&before), sizeof mask);
  return before;
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_SIGNALS_SIGNAL_MASK_H_
