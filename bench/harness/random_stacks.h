// Real stacks that never repeat, as a profiler meets them: each has a random depth,
// and a random function and call site in every frame. Each is walked once.

#ifndef SIGWALK_BENCH_HARNESS_RANDOM_STACKS_H_
#define SIGWALK_BENCH_HARNESS_RANDOM_STACKS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "bench/harness/call_chain.h"

namespace sigwalk::bench {

class RandomStacks {
 public:
  static constexpr std::size_t kFunctions = 256;
  static constexpr std::size_t kCallSites = 16;  // In each function.

  using Function = void (*)(RandomStacks& stacks);

  RandomStacks(FramePointers frame_pointers, std::uint64_t seed);

  // Returns the nanoseconds spent in walking `stacks` new stacks to their root,
  // with a reading of the clock for each. Checks every trace.
  double time_walks(Unwinder unwinder, std::size_t stacks);

  void throw_if_wrong() const;
  [[nodiscard]] double mean_depth() const;

  struct Call {
    Function callee;
    std::size_t site;
  };

  // For a Function to call on entry. Says how it is to go on.
  [[gnu::noinline]] Call enter(void* return_address);

 private:
  // With the frames of the harness and of the thread, the mean depth is about 64.
  static constexpr std::size_t kLeastCalls = 26;
  static constexpr std::size_t kMostCalls = 90;

  [[gnu::noinline]] static void walk(RandomStacks& stacks);
  std::size_t random_below(std::size_t bound);

  const Function* functions_;
  std::uint64_t random_state_;
  Unwinder unwinder_ = nullptr;
  std::size_t calls_left_ = 0;
  std::size_t calls_ = 0;
  std::array<void*, kMostCalls + 1> known_pcs_{};  // Innermost first.
  std::array<void*, 2 * kMostCalls> pcs_{};
  double elapsed_ns_ = 0;
  std::size_t walks_ = 0;
  std::size_t frames_ = 0;
  bool saw_wrong_trace_ = false;
};

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_RANDOM_STACKS_H_
