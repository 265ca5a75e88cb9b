// Every system call that a walk can make. None goes through libc, whose
// wrappers set errno, bind lazily and are intercepted by sanitizers.

#ifndef SIGWALK_INTERNAL_OS_SYSTEM_CALLS_H_
#define SIGWALK_INTERNAL_OS_SYSTEM_CALLS_H_

#include <fcntl.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal::os {
inline namespace SIGWALK_INTERNAL_REVISION {

// Laid out as struct iovec.
struct Span {
  Address start;
  std::size_t size;
};

inline long thread_id() noexcept { return arch::system_call(SYS_gettid); }

inline long process_id() noexcept { return arch::system_call(SYS_getpid); }

// Gathers `from` into `to`; returns the bytes copied, or -errno. It asks for
// the thread's id each time: the process id fails once the main thread has
// exited, and a remembered id would read the parent after fork.
inline long read_own_memory(const Span* from, std::size_t count, Span to) noexcept {
  return arch::system_call(SYS_process_vm_readv, static_cast<Address>(thread_id()), address_of(&to),
                           1, address_of(from), count);
}

// The kernel loads the new mask, with this thread's protection keys, before it
// rejects the invalid `how`. A null mask is not loaded at all, and gives 0.
inline bool kernel_can_load(Address address) noexcept {
  constexpr Address kInvalidHow = ~Address{0};
  constexpr std::size_t kMaskSize = 8;
  return arch::system_call(SYS_rt_sigprocmask, kInvalidHow, address & ~(kMaskSize - 1), 0,
                           kMaskSize) == -EINVAL;
}

// Returns 0 or -errno, and honours protection keys. ENOMEM means that a page is not mapped.
// Other failures prove nothing (Linux before 5.14 always fails), and neither does success
// alone (emulators always succeed).
inline long populate_for_reading(Address page, std::size_t size) noexcept {
  constexpr Address kPopulateRead = 22;
  return arch::system_call(SYS_madvise, page, size, kPopulateRead);
}

// Both return the length of a path, or -errno. The first writes no terminator.
inline long read_link(const char* link, Span to) noexcept {
  return arch::system_call(SYS_readlinkat, static_cast<Address>(AT_FDCWD), address_of(link),
                           to.start, to.size);
}
inline long working_directory(Span to) noexcept {
  const long result = arch::system_call(SYS_getcwd, to.start, to.size);
  return result > 0 ? result - 1 : result;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal::os
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_OS_SYSTEM_CALLS_H_
