// Addresses as integers, pages and ranges.

#ifndef SIGWALK_INTERNAL_ADDRESS_H_
#define SIGWALK_INTERNAL_ADDRESS_H_

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

using Address = std::uintptr_t;

inline constexpr std::size_t kWordSize = sizeof(Address);

// The smallest page of any supported machine. A larger page is readable or not
// as a whole, so treating it as several of these is always right.
inline constexpr std::size_t kPageSize = 4096;

constexpr Address page_floor(Address address) noexcept { return address & ~(kPageSize - 1); }
constexpr Address page_ceil(Address address) noexcept {
  return page_floor(address + kPageSize - 1);
}

// By value, unlike std::min and std::max, and without their header's weight.
constexpr Address lesser(Address a, Address b) noexcept { return a < b ? a : b; }
constexpr Address greater(Address a, Address b) noexcept { return a < b ? b : a; }

// A template, or GCC would take the call for a read of what `pointer` points at.
template <class T>
Address address_of(T* pointer) noexcept {
  return reinterpret_cast<Address>(pointer);
}

inline void* pointer_to(Address address) noexcept {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// These describe the function that they are inlined into. GCC believes that the
// builtins can throw, and in a noexcept function it would link the C++ runtime.
// NOLINTBEGIN(modernize-use-noexcept)
[[gnu::always_inline, gnu::nothrow]] inline Address frame_address() {
  return address_of(__builtin_frame_address(0));
}
[[gnu::always_inline, gnu::nothrow]] inline Address return_address() {
  return address_of(__builtin_return_address(0));
}
// NOLINTEND(modernize-use-noexcept)

// The addresses [low, high).
struct Range {
  Address low = 0;
  Address high = 0;

  [[nodiscard]] constexpr bool empty() const noexcept { return low >= high; }
  [[nodiscard]] constexpr bool contains(Address address) const noexcept {
    return low <= address && address < high;
  }
  [[nodiscard]] constexpr bool contains(Address address, std::size_t size) const noexcept {
    return contains(address) && size <= high - address;
  }
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_ADDRESS_H_
