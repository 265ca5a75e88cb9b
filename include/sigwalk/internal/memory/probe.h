// Asks the kernel about memory, with process_vm_readv where it is allowed and
// with rt_sigprocmask where it is not. Nothing here is cached.

#ifndef SIGWALK_INTERNAL_MEMORY_PROBE_H_
#define SIGWALK_INTERNAL_MEMORY_PROBE_H_

#include <atomic>
#include <cerrno>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/memory/module_state.h"
#include "sigwalk/internal/os/system_calls.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Pages in one call. Each costs 17 bytes of the stack budget.
inline constexpr std::size_t kProbeBatch = 16;

inline constexpr long kNoAnswer = -1;

// The bytes that process_vm_readv copied, or kNoAnswer if the fallback must
// decide. Valgrind reports the fallback as a bug, so it is avoided there.
inline long kernel_read(const os::Span* from, std::size_t count, os::Span to) noexcept {
  if (chosen_probe.load(std::memory_order_relaxed) != Probe::process_vm_readv &&
      !arch::running_on_valgrind()) {
    return kNoAnswer;
  }
  const long result = os::read_own_memory(from, count, to);
  if (result > 0) return result;
  if (result == -EFAULT) return 0;
  // Other errors, such as ENOMEM, may pass.
  if (result == -EPERM || result == -EACCES || result == -ENOSYS) {
    chosen_probe.store(Probe::rt_sigprocmask, std::memory_order_relaxed);
  }
  return kNoAnswer;
}

enum class Direction { up, down };

// How many of `count` pages, from `first` on, can be copied; or kNoAnswer.
[[gnu::noinline]] inline long copyable_pages(Address first, std::size_t count,
                                             Direction direction) noexcept {
  SIGWALK_INTERNAL_UNFILLED os::Span pages[kProbeBatch];
  SIGWALK_INTERNAL_UNFILLED char bytes[kProbeBatch];
  for (std::size_t i = 0; i < count; ++i) {
    pages[i] = {direction == Direction::up ? first + i * kPageSize : first - i * kPageSize, 1};
    asm volatile("");  // Vectorised by Clang, this loop would take 2 KiB of stack.
  }
  return kernel_read(pages, count, {address_of(bytes), count});
}

// Whether this thread can load from `address` now. One system call.
inline bool can_load(Address address) noexcept {
  if (arch::running_on_valgrind()) {
    const long pages = copyable_pages(address, 1, Direction::up);
    if (pages != kNoAnswer) return pages == 1;
  }
  return os::kernel_can_load(address);
}

// How many of `count` <= kProbeBatch pages, from `first` up, this thread can
// load from now.
inline std::size_t loadable_pages(Address first, std::size_t count) noexcept {
  const long copyable = copyable_pages(first, count, Direction::up);
  if (copyable != kNoAnswer) {
    count = static_cast<std::size_t>(copyable);
    // process_vm_readv ignores protection keys, and a load does not.
    if (count > 1 && os::populate_for_reading(first, count * kPageSize)) return count;
  }
  std::size_t loadable = 0;
  while (loadable < count && can_load(first + loadable * kPageSize)) ++loadable;
  return loadable;
}

// Copies the readable prefix of `needed` bytes, and as much of `wanted` >=
// `needed` as comes at no extra cost. Returns the bytes copied. The range must
// not wrap.
inline std::size_t copy_memory(Address from, void* to, std::size_t needed,
                               std::size_t wanted) noexcept {
  const os::Span whole{from, wanted};
  const long at_once = kernel_read(&whole, 1, {address_of(to), wanted});
  std::size_t done = at_once == kNoAnswer ? 0 : static_cast<std::size_t>(at_once);

  // A kernel may fail a whole span for one bad page, so go on a page at a time.
  // The fallback's loads can race with munmap: they touch needed pages only.
  while (done < needed) {
    const os::Span piece{from + done, lesser(kPageSize - (from + done) % kPageSize, wanted - done)};
    void* const destination = static_cast<char*>(to) + done;
    long copied = kernel_read(&piece, 1, {address_of(destination), piece.size});
    if (copied == kNoAnswer && os::kernel_can_load(piece.start)) {
      load_bytes(piece.start, destination, piece.size);
      copied = static_cast<long>(piece.size);
    }
    if (copied <= 0) break;
    done += static_cast<std::size_t>(copied);
  }
  return done;
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_PROBE_H_
