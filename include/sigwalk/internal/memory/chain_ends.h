// Remembers where chains in foreign memory have ended. The kernel's copy is paid
// for by the page, so the next walk of that fiber asks for nothing beyond. This
// is a hint only: a wrong one costs another copy.

#ifndef SIGWALK_INTERNAL_MEMORY_CHAIN_ENDS_H_
#define SIGWALK_INTERNAL_MEMORY_CHAIN_ENDS_H_

#include <atomic>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/memory/copy_window.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class ChainEnds {
 public:
  static void note(Address copied_from, Address last_sp) noexcept {
    std::atomic<Address>& end = end_near(copied_from);
    const Address page_end = page_ceil(last_sp);
    if (end.load(std::memory_order_relaxed) != page_end)
      end.store(page_end, std::memory_order_relaxed);
  }

  // At most `limit`.
  static Address likely_end(Address from, Address limit) noexcept {
    const Address end = end_near(from).load(std::memory_order_relaxed);
    return from < end ? lesser(end, limit) : limit;
  }

 private:
  static constexpr std::size_t kSlots = 251;

  static std::atomic<Address>& end_near(Address address) noexcept {
    return ends[address / CopyWindow::kPooledSize % kSlots];
  }

  // Hints order nothing, for threads or for handlers.
  static inline std::atomic<Address> ends[kSlots] = {};
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_CHAIN_ENDS_H_
