// A place for a value of several words, which any thread or handler may read or write at any time.
//
// A lock or a sequence number would stay taken if its writer were left behind by siglongjmp or
// fork. So writers take nothing, and store a checksum with the words. A reader that meets half a
// value, or a mixture of two, sees that the sum is wrong and does without.

#ifndef SIGWALK_INTERNAL_CHECKED_SLOT_H_
#define SIGWALK_INTERNAL_CHECKED_SLOT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/words.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// All zeros is an empty slot.
template <class T>
class CheckedSlot {
 public:
  static_assert(std::has_unique_object_representations_v<T> && alignof(T) == kWordSize);

  void store(Address key, const T& value) noexcept {
    std::uint64_t sum = seed(key);
    for (std::size_t i = 0; i < kWordsIn<T>; ++i) {
      const Address word = *(reinterpret_cast<const AnyWord*>(&value) + i);
      words_[i].store(word, std::memory_order_relaxed);
      sum += term(i, word);
    }
    sum_.store(sum, std::memory_order_relaxed);
  }

  // False unless the slot holds a whole value that was stored with this key.
  bool load(Address key, T& value) const noexcept {
    std::uint64_t sum = seed(key);
    for (std::size_t i = 0; i < kWordsIn<T>; ++i) {
      const Address word = words_[i].load(std::memory_order_relaxed);
      *(reinterpret_cast<AnyWord*>(&value) + i) = word;
      sum += term(i, word);
    }
    return sum == sum_.load(std::memory_order_relaxed);
  }

 private:
  static constexpr std::uint64_t seed(Address key) noexcept { return term(kWordsIn<T>, key); }
  static constexpr std::uint64_t term(std::size_t index, Address word) noexcept {
    return scramble(word + (index + 1) * 0xd1b54a32d192ed03);
  }

  // Nothing is ordered, for threads or for handlers: the sum alone says what belongs together.
  std::atomic<Address> words_[kWordsIn<T>];
  std::atomic<std::uint64_t> sum_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_CHECKED_SLOT_H_
