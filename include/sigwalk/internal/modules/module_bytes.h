// The read policy for modules. One that cannot go away is loaded from in place, within a segment
// that its program headers call readable. Any other may be unloaded at any time, since a junk pc
// can lead into it, so the kernel copies it. That is some fifty times as slow, so copies are kept.

#ifndef SIGWALK_INTERNAL_MODULES_MODULE_BYTES_H_
#define SIGWALK_INTERNAL_MODULES_MODULE_BYTES_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/checked_slot.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/words.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class ModuleBytes {
 public:
  // What was kept of an anonymous module may be of its predecessor.
  enum class Age { fresh, perhaps_stale };

  // NOLINTNEXTLINE(*.UninitializedObject): the block is filled before it is read.
  explicit ModuleBytes(const Module& module) noexcept : module_(module) { accept(Age::fresh); }
  ModuleBytes(const ModuleBytes&) = delete;
  ModuleBytes& operator=(const ModuleBytes&) = delete;

  [[nodiscard]] const Module& module() const noexcept { return module_; }

  void accept(Age age) noexcept {
    uses_kept_ = age == Age::perhaps_stale || module_.life != Module::Life::anonymous;
    if (!uses_kept_) window_ = {};
  }

  // Whether a copy has failed. The module may have gone, so what was read says nothing lasting.
  [[nodiscard]] bool has_failed() const noexcept { return has_failed_; }

  // False outside the module's extent, and for what cannot be read.
  template <class Integer>
  [[gnu::always_inline]] bool read(Address address, Integer& value) noexcept {
    if (SIGWALK_INTERNAL_LIKELY(window_.contains(address, sizeof value))) {
      value = load_integer<Integer>(address + shift_);
      return true;
    }
    std::uint64_t wide = 0;
    const bool ok = read_across_windows(address, sizeof value, wide);
    value = static_cast<Integer>(wide);
    return ok;
  }

 private:
  // A block is aligned, so it lies in one page.
  static constexpr std::size_t kBlockSize = 128;
  static constexpr std::size_t kKeptBlocks = 4096;
  struct Block {
    Address words[kBlockSize / kWordSize];
  };
  struct KeptBlocks {
    CheckedSlot<Block> slots[kKeptBlocks];
  };

  [[gnu::noinline]] bool read_across_windows(Address address, std::size_t size,
                                             std::uint64_t& value) noexcept {
    for (std::size_t i = 0; i < size; ++i) {
      if (!window_.contains(address + i) && !move_window(address + i)) return false;
      value |= std::uint64_t{load_integer<std::uint8_t>(address + i + shift_)} << 8 * i;
    }
    return true;
  }

  [[gnu::always_inline]] bool move_window(Address address) noexcept {
    window_ = {};
    if (module_.life == Module::Life::permanent && module_.segment.contains(address)) {
      window_ = module_.segment;
      shift_ = 0;
      return true;
    }
    const Address low = address - address % kBlockSize;
    if (!module_.extent.contains(address) || !fetch(low)) return false;
    window_ = {greater(low, module_.extent.low), lesser(low + kBlockSize, module_.extent.high)};
    shift_ = address_of(&block_) - low;
    return true;
  }

  [[gnu::always_inline]] bool fetch(Address low) noexcept {
    const Address key = low + module_.alias;
    CheckedSlot<Block>& slot = kept->slots[scramble(key) % kKeptBlocks];
    if (uses_kept_ && slot.load(key, block_)) return true;
    // FRESH: the copy is of this module only if the module is still there afterwards. What is
    // kept of an anonymous one is never trusted anyway.
    if (!copy_exactly(low, &block_, kBlockSize) ||
        (module_.life == Module::Life::identified && !is_still_there(module_))) {
      has_failed_ = true;
      return false;
    }
    slot.store(key, block_);
    return true;
  }

  static inline ZeroFilled<KeptBlocks> kept;

  const Module& module_;
  Range window_;
  Address shift_ = 0;
  bool uses_kept_ = false;
  bool has_failed_ = false;
  Block block_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_MODULE_BYTES_H_
