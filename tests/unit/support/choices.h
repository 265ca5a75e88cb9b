// Turns bytes into decisions, so that one scenario serves both a fuzzer, which
// supplies the bytes, and a property test, which draws them from a seed.

#ifndef SIGWALK_TESTS_UNIT_SUPPORT_CHOICES_H_
#define SIGWALK_TESTS_UNIT_SUPPORT_CHOICES_H_

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <utility>
#include <vector>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Once the bytes run out, every choice is the first on offer.
class Choices {
 public:
  explicit Choices(std::vector<std::uint8_t> bytes) : bytes_(std::move(bytes)) {}

  static Choices from_seed(std::uint32_t seed, std::size_t size) {
    std::mt19937 random(seed);
    std::vector<std::uint8_t> bytes(size);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random());
    return Choices(std::move(bytes));
  }

  [[nodiscard]] bool exhausted() const { return next_ == bytes_.size(); }

  std::uint64_t word() { return take(UINT64_MAX); }
  std::uint64_t below(std::uint64_t bound) { return take(bound - 1) % bound; }
  bool one_in(std::uint64_t odds) { return below(odds) == odds - 1; }

  template <class T>
  T among(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

 private:
  // Takes as many bytes as `largest` has.
  std::uint64_t take(std::uint64_t largest) {
    std::uint64_t value = 0;
    for (; largest != 0 && !exhausted(); largest >>= 8) value = value << 8 | bytes_[next_++];
    return value;
  }

  std::vector<std::uint8_t> bytes_;
  std::size_t next_ = 0;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_TESTS_UNIT_SUPPORT_CHOICES_H_
