#ifndef SIGWALK_TESTS_SUPPORT_RANDOM_H_
#define SIGWALK_TESTS_SUPPORT_RANDOM_H_

#include <cstdint>

namespace sigwalk::test {

// A seeded generator. <random> does not compile against musl's headers here.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t operator()() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return state_ ^ state_ >> 29;
  }

 private:
  std::uint64_t state_;
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SUPPORT_RANDOM_H_
