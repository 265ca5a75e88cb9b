// The main thread's stack: the streak of readable pages down from AT_RANDOM. No
// one records its lower end, so follow_main_stack() finds as much as walks need.

#ifndef SIGWALK_INTERNAL_MEMORY_MAIN_STACK_H_
#define SIGWALK_INTERNAL_MEMORY_MAIN_STACK_H_

#include <atomic>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/os/libc_layout.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class MainStack {
 public:
  // Linux keeps other mappings at least 128 MiB from the top of the stack, so
  // an address further than this from the known part is not worth a probe.
  static constexpr std::size_t kReach = std::size_t{64} << 20;

  // False if the kernel gave no anchor.
  bool find_top() noexcept {
    if (high_.load() != 0) return true;
    const Address anchor = os::main_stack_anchor();
    if (anchor == 0) return false;
    Address unset = 0;
    low_.compare_exchange_strong(unset, page_floor(anchor));
    high_.store(page_floor(anchor) + kPageSize);
    return true;
  }

  [[nodiscard]] Range bounds() const noexcept { return {low_.load(), high_.load()}; }

  [[nodiscard]] bool within_reach(Address address) const noexcept {
    return address < high_.load() && low_.load() <= address + kReach;
  }

  // Only on the main thread, and only if all from `low` up is readable.
  void extend_to(Address low) noexcept { low_.store(low); }

 private:
  // low_ is set first, so a thread or handler that sees high_ sees a low_ too.
  // Only the main thread lowers it. An interrupted store may raise it again,
  // which loses knowledge and nothing else.
  std::atomic<Address> low_{0};
  std::atomic<Address> high_{0};
};

inline MainStack main_stack;

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_MAIN_STACK_H_
