// Structs that grow. A caller that was built with an older header has a shorter one, and says
// how long it is. docs/building.md has the policy.

#ifndef SIGWALK_LIB_ABI_H_
#define SIGWALK_LIB_ABI_H_

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace sigwalk::internal {

// The first `size` bytes of `given`, and the defaults for the fields after them.
template <class Struct>
Struct widened(const Struct& given, std::size_t size) {
  Struct whole{};  // The braces avoid a constructor that an older header may have supplied.
  std::memcpy(static_cast<void*>(&whole), &given, std::min(size, sizeof whole));
  return whole;
}

// Stores as much of `whole` as the caller has room for.
template <class Struct>
void narrow_into(Struct& theirs, std::size_t size, const Struct& whole) {
  std::memcpy(static_cast<void*>(&theirs), &whole, std::min(size, sizeof whole));
}

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_ABI_H_
