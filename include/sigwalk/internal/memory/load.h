// The only file that dereferences an address found on a stack or in a module. The caller has
// proved it readable; sanitizers would object to red zones and to races that do
// no harm here, so they are kept out.

#ifndef SIGWALK_INTERNAL_MEMORY_LOAD_H_
#define SIGWALK_INTERNAL_MEMORY_LOAD_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/words.h"

#ifdef __clang__
#define SIGWALK_INTERNAL_UNSANITIZED \
  __attribute__((no_sanitize("address", "hwaddress", "memory", "thread", "undefined")))
#elif __GNUC__ >= 11
#define SIGWALK_INTERNAL_UNSANITIZED \
  __attribute__((no_sanitize("address", "hwaddress", "thread", "undefined")))
#else
#define SIGWALK_INTERNAL_UNSANITIZED __attribute__((no_sanitize("address", "thread", "undefined")))
#endif

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Volatile, so that no load moves ahead of the check that allows it.
SIGWALK_INTERNAL_UNSANITIZED inline Address load_word(Address address) noexcept {
  return *static_cast<const volatile AnyWord*>(pointer_to(address));
}

// For an integer at any alignment.
template <class Integer>
SIGWALK_INTERNAL_UNSANITIZED inline Integer load_integer(Address address) noexcept {
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    Integer value;
  };
  return static_cast<const volatile Unaligned*>(pointer_to(address))->value;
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

// All that the hot loop needs to know of memory: it can be loaded from the stack
// pointer up to end(). So can two aligned words that start below limit().
class Stretch {
 public:
  constexpr explicit Stretch(Address end, Address shift = 0) noexcept : end_(end), shift_(shift) {}

  [[nodiscard]] constexpr Address end() const noexcept { return end_; }
  [[nodiscard]] constexpr Address limit() const noexcept {
    return end_ - lesser(end_, 2 * kWordSize - 1);
  }
  [[nodiscard]] Address load(Address address) const noexcept { return load_word(address + shift_); }

 private:
  Address end_;
  Address shift_;
};

// Memory that may be loaded from, in place or in a copy.
class View {
 public:
  constexpr View() noexcept = default;
  constexpr explicit View(Range range) noexcept : range_(range) {}
  constexpr View(Range range, Address copy) noexcept : range_(range), shift_(copy - range.low) {}

  [[nodiscard]] constexpr bool holds(Address address, std::size_t size) const noexcept {
    return range_.contains(address, size);
  }

  [[nodiscard]] Address load(Address address) const noexcept { return load_word(address + shift_); }

  [[nodiscard]] constexpr Address low() const noexcept { return range_.low; }
  [[nodiscard]] constexpr bool is_copy() const noexcept { return shift_ != 0; }

  [[nodiscard]] constexpr Stretch stretch_from(Address sp) const noexcept {
    return Stretch(range_.contains(sp) ? range_.high : 0, shift_);
  }

 private:
  Range range_;
  Address shift_ = 0;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#undef SIGWALK_INTERNAL_UNSANITIZED

#endif  // SIGWALK_INTERNAL_MEMORY_LOAD_H_
