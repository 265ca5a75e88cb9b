// The modules that walks have met, so that each one's headers are read once.

#ifndef SIGWALK_INTERNAL_MODULES_KNOWN_MODULES_H_
#define SIGWALK_INTERNAL_MODULES_KNOWN_MODULES_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/checked_slot.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// All zeros is empty. Any entry may be lost at any time, and is then found again.
class KnownModules {
 public:
  static constexpr std::size_t kNotFound = ~std::size_t{0};

  // Returns the index of the one that has code at `pc`, or failing that data. It may have gone.
  std::size_t find(Address pc, Module& module) const noexcept {
    std::size_t with_data = kNotFound;
    for (std::size_t i = 0, end = used(); i < end; ++i) {
      if (!extent_at(i).contains(pc) || !slots_[i].load(0, module)) continue;
      if (module.code.contains(pc)) return i;
      with_data = i;  // Or a gap between its segments, where another module may lie.
    }
    // Another thread may have given the slot to another module meanwhile.
    const bool has_data =
        with_data != kNotFound && slots_[with_data].load(0, module) && module.extent.contains(pc);
    return has_data ? with_data : kNotFound;
  }

  [[gnu::noinline]] void add(const Module& module) noexcept {
    const std::size_t end = used();
    std::size_t index = end;
    for (std::size_t i = 0; i < end; ++i) {
      const Range extent = extent_at(i);
      if (extent.low == module.extent.low || (extent.empty() && index == end)) index = i;
    }
    if (index == end) index = added_.fetch_add(1, kRelaxed) % kCapacity;
    slots_[index].store(0, module);
    extents_[index].low.store(module.extent.low, kRelaxed);
    extents_[index].high.store(module.extent.high, kRelaxed);
  }

  // A check of the witness takes a system call, which is more than all the rest of a walk. But to
  // unload one library and load the smallest other takes twenty times as long. So a module that was
  // there eight checks' time ago cannot have a successor whose code has run.
  template <class Check>
  [[gnu::always_inline]] bool was_just_there(std::size_t index, const Module& module,
                                             Check check) noexcept {
    // With the alias in it, the time that was noted for another module is far from any real one.
    const std::uint64_t now = arch::ticks() + (module.alias << 16);
    if (now - seen_at_[index].load(kRelaxed) < lease_.load(kRelaxed)) return true;
    if (!check()) return false;
    limit_lease(8 * (arch::ticks() + (module.alias << 16) - now));
    seen_at_[index].store(now, kRelaxed);
    return true;
  }

  void remove(std::size_t index) noexcept { extents_[index].high.store(0, kRelaxed); }

 private:
  static constexpr std::size_t kCapacity = 512;
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  // The fastest check counts, and the first few run cold, so until then no check holds at all. A
  // tracer may slow all of them and not the loader, so there is a fixed limit too.
  void limit_lease(std::uint64_t ticks) noexcept {
    constexpr std::size_t kColdChecks = 64;
    const std::uint64_t old = shortest_.load(kRelaxed);
    const std::uint64_t shortest = lesser(ticks, old != 0 ? old : arch::ticks_in_a_moment());
    if (shortest != old) shortest_.store(shortest, kRelaxed);
    if (checks_.load(kRelaxed) < kColdChecks) {
      checks_.fetch_add(1, kRelaxed);
    } else if (lease_.load(kRelaxed) != shortest) {
      lease_.store(shortest, kRelaxed);
    }
  }

  [[nodiscard]] std::size_t used() const noexcept {
    return lesser(added_.load(kRelaxed), kCapacity);
  }
  [[nodiscard]] Range extent_at(std::size_t index) const noexcept {
    return {extents_[index].low.load(kRelaxed), extents_[index].high.load(kRelaxed)};
  }

  // These only say which slot to try, so they order nothing, for threads or for handlers.
  std::atomic<std::size_t> added_;
  struct {
    std::atomic<Address> low;
    std::atomic<Address> high;
  } extents_[kCapacity];
  CheckedSlot<Module> slots_[kCapacity];
  // From before the check, so each stands alone, whoever stores it and however late.
  std::atomic<std::uint64_t> seen_at_[kCapacity];
  // For how many ticks a check holds. Any value that was ever stored will do.
  std::atomic<std::uint64_t> lease_;
  // What the lease will be, and the checks so far. A lost update only leaves an earlier value.
  std::atomic<std::uint64_t> shortest_;
  std::atomic<std::size_t> checks_;
};

inline ZeroFilled<KnownModules> known_modules;

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_KNOWN_MODULES_H_
