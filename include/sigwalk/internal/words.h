// Structs as arrays of words. A compiler copies or clears a large struct by calling memcpy or
// memset, and such a call may be bound lazily, which takes more stack than a whole walk.

#ifndef SIGWALK_INTERNAL_WORDS_H_
#define SIGWALK_INTERNAL_WORDS_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Room for a T, which is left as it is found.
template <class T>
union Unset {
  Unset() noexcept {}  // NOLINT(modernize-use-equals-default): that would be deleted.
  T value;
};

template <class T>
inline constexpr std::size_t kWordsIn = sizeof(T) / kWordSize;

using AnyWord [[gnu::may_alias]] = Address;

// The stores are volatile, or the compiler would turn these loops back into the calls.
template <class T>
void copy_words(const T& from, T& to) noexcept {
  for (std::size_t i = 0; i < kWordsIn<T>; ++i) {
    *(reinterpret_cast<volatile AnyWord*>(&to) + i) =
        *(reinterpret_cast<const AnyWord*>(&from) + i);
  }
}

template <class T>
void clear_words(T& object) noexcept {
  for (std::size_t i = 0; i < kWordsIn<T>; ++i) {
    *(reinterpret_cast<volatile AnyWord*>(&object) + i) = 0;
  }
}

// Each bit of the result depends on all bits of `word`, and no two words give the same.
constexpr std::uint64_t scramble(std::uint64_t word) noexcept {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  word = (word ^ word >> 32) * kOdd;
  word = (word ^ word >> 29) * kOdd;
  return word ^ word >> 32;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_WORDS_H_
