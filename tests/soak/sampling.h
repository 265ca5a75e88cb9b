// Timer signals whose handler walks, from junk and from the real registers.

#ifndef SIGWALK_TESTS_SOAK_SAMPLING_H_
#define SIGWALK_TESTS_SOAK_SAMPLING_H_

#include <csignal>
#include <cstdint>
#include <ctime>

#include "tests/soak/junk.h"

namespace sigwalk::soak {

inline constexpr int kJunkWalksPerSignal = 16;

// Samples the calling thread for as long as it exists.
class Sampling {
 public:
  explicit Sampling(std::uint64_t seed);
  Sampling(const Sampling&) = delete;
  Sampling& operator=(const Sampling&) = delete;
  ~Sampling();

  // Spins until a sample has found `return_address` among this thread's callers.
  static void await_sample(void* return_address);

 private:
  static void on_signal(int, siginfo_t*, void* context);
  void walk_from_junk(const Registers& interrupted);
  void arm();

  Random random_;
  timer_t timer_{};
};

}  // namespace sigwalk::soak

#endif  // SIGWALK_TESTS_SOAK_SAMPLING_H_
