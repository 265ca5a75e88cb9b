// The only file that dereferences an address found on a stack. The caller has
// proved it readable; sanitizers would object to red zones and to races that do
// no harm here, so they are kept out.

#ifndef SIGWALK_INTERNAL_MEMORY_LOAD_H_
#define SIGWALK_INTERNAL_MEMORY_LOAD_H_

#include <cstddef>

#include "sigwalk/internal/address.h"

#ifdef __clang__
#define SIGWALK_INTERNAL_UNSANITIZED \
  __attribute__((no_sanitize("address", "hwaddress", "memory", "thread", "undefined")))
#else
#define SIGWALK_INTERNAL_UNSANITIZED \
  __attribute__((no_sanitize("address", "hwaddress", "thread", "undefined")))
#endif

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Volatile, so that no load moves ahead of the check that allows it.
SIGWALK_INTERNAL_UNSANITIZED inline Address load_word(Address address) noexcept {
  using AnyWord [[gnu::may_alias]] = Address;
  return *static_cast<const volatile AnyWord*>(pointer_to(address));
}

// Volatile also keeps the compiler from making this a call to memcpy.
SIGWALK_INTERNAL_UNSANITIZED inline void load_bytes(Address from, void* to,
                                                    std::size_t size) noexcept {
  auto* bytes = static_cast<unsigned char*>(to);
  std::size_t done = 0;
  for (; from % kWordSize == 0 && size - done >= kWordSize; done += kWordSize) {
    const Address word = load_word(from + done);
    __builtin_memcpy(bytes + done, &word, kWordSize);
  }
  for (; done < size; ++done) {
    bytes[done] = *static_cast<const volatile unsigned char*>(pointer_to(from + done));
  }
}

// Memory that may be loaded from, in place or in a copy. Three words, so that
// the hot loop keeps it in registers.
class View {
 public:
  static constexpr std::size_t kHeldSize = 2 * kWordSize;

  constexpr View() noexcept = default;
  constexpr explicit View(Range range) noexcept : View(range, range.low) {}
  constexpr View(Range range, Address copy) noexcept
      : low_(range.low),
        starts_(range.contains(range.low, kHeldSize) ? range.high - range.low - kHeldSize + 1 : 0),
        shift_(copy - range.low) {}

  // Whether the two words at `address` are in view.
  [[nodiscard]] constexpr bool holds(Address address) const noexcept {
    return address - low_ < starts_;
  }

  [[nodiscard]] Address load(Address address) const noexcept { return load_word(address + shift_); }

 private:
  Address low_ = 0;
  Address starts_ = 0;
  Address shift_ = 0;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#undef SIGWALK_INTERNAL_UNSANITIZED

#endif  // SIGWALK_INTERNAL_MEMORY_LOAD_H_
