// Asks the kernel about memory, with process_vm_readv where it is allowed and
// with rt_sigprocmask where it is not. If neither works, nothing is
// readable. No answer is cached here.

#ifndef SIGWALK_INTERNAL_MEMORY_PROBE_H_
#define SIGWALK_INTERNAL_MEMORY_PROBE_H_

#include <atomic>
#include <cerrno>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/kernel_read.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/memory/mask_probe.h"
#include "sigwalk/internal/memory/module_state.h"
#include "sigwalk/internal/os/system_calls.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Pages in one call. Each costs 17 bytes of the stack budget.
inline constexpr std::size_t kProbeBatch = 16;

// How many of `count` pages, from `first` up, the kernel copied from; or kNoAnswer.
[[gnu::noinline, gnu::flatten]] inline long copyable_pages(Address first,
                                                           std::size_t count) noexcept {
  SIGWALK_INTERNAL_UNFILLED os::Span pages[kProbeBatch];
  SIGWALK_INTERNAL_UNFILLED char bytes[kProbeBatch];
  for (std::size_t i = 0; i < count; ++i) {
    pages[i] = {first + i * kPageSize, 1};
    asm volatile("");  // Vectorised by Clang, this loop would take 2 KiB of stack.
  }
  return kernel_read(pages, count, {address_of(bytes), count});
}

// For where the mask probe does not work, and for Valgrind, which reports it as a bug.
[[gnu::noinline]] inline bool can_load_by_other_means(Address page) noexcept {
  char byte = 0;
  const os::Span from{page, 1};
  const long copied = kernel_read(&from, 1, {address_of(&byte), 1});
  if (arch::running_on_valgrind()) {
    return copied == kNoAnswer ? mask_probe_works() && os::kernel_can_load(page) : copied == 1;
  }
  // process_vm_readv ignores protection keys, and a load does not.
  return copied == 1 && os::populate_for_reading(page, kPageSize) == 0;
}

[[gnu::noinline]] inline std::size_t loadable_pages_one_by_one(Address first,
                                                               std::size_t count) noexcept {
  const bool by_mask = count != 0 && !arch::running_on_valgrind() && mask_probe_works();
  std::size_t loadable = 0;
  for (Address page = first; loadable < count; page += kPageSize, ++loadable) {
    if (!(by_mask ? os::kernel_can_load(page) : can_load_by_other_means(page))) break;
  }
  return loadable;
}

// Whether this thread can load from `address` now. As a rule, one system call.
inline bool can_load(Address address) noexcept {
  return loadable_pages_one_by_one(page_floor(address), 1) == 1;
}

// Of `count` <= kProbeBatch pages from `first` up, a number that this thread can load from
// now. It is 0 only if the first is not loadable.
inline std::size_t loadable_pages(Address first, std::size_t count) noexcept {
  const long copyable = copyable_pages(first, count);
  if (copyable != kNoAnswer) {
    count = static_cast<std::size_t>(copyable);
    if (count > 1 && os::populate_for_reading(first, count * kPageSize) == 0) return count;
  }
  return loadable_pages_one_by_one(first, count);
}

// The same for pages of a live stack. They are nearly always all loadable, and madvise says
// so at a fraction of the cost of a copy. But emulators and sandboxes may let every madvise
// succeed, so it must first reject the null page.
inline std::size_t loadable_stack_pages(Address first, std::size_t count) noexcept {
  if (count <= 2) return loadable_pages_one_by_one(first, count);
  if (chosen_probe.load(std::memory_order_relaxed) == Probe::process_vm_readv &&
      os::populate_for_reading(0, kPageSize) == -ENOMEM &&
      os::populate_for_reading(first, count * kPageSize) == 0) {
    return count;
  }
  return loadable_pages(first, count);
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
  bool is_proven = false;
  while (done < needed) {
    const os::Span piece{from + done, lesser(kPageSize - (from + done) % kPageSize, wanted - done)};
    void* const destination = static_cast<char*>(to) + done;
    long copied = kernel_read(&piece, 1, {address_of(destination), piece.size});
    if (copied == kNoAnswer && !is_proven) is_proven = mask_probe_works();
    if (copied == kNoAnswer && is_proven && os::kernel_can_load(piece.start)) {
      load_bytes(piece.start, destination, piece.size);
      copied = static_cast<long>(piece.size);
    }
    if (copied <= 0) break;
    done += static_cast<std::size_t>(copied);
  }
  return done;
}

// Whether all `size` bytes could be copied. Any `from` is safe.
[[gnu::noinline, gnu::flatten]] inline bool copy_exactly(Address from, void* to,
                                                         std::size_t size) noexcept {
#ifdef __clang_analyzer__
  void written_by_kernel(void*) noexcept;  // It cannot see a write through an integer.
  written_by_kernel(to);
#endif
  return Range{kPageSize, arch::kAddressLimit}.contains(from, size) &&
         copy_memory(from, to, size, size) == size;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_PROBE_H_
