#include "bench/harness/random_stacks.h"

#include <algorithm>
#include <stdexcept>

#include "bench/harness/branching_functions.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {

RandomStacks::RandomStacks(FramePointers frame_pointers, std::uint64_t seed)
    : functions_(frame_pointers == FramePointers::kept
                     ? BranchingFunctions<FramePointers::kept>::all()
                     : branching_functions_without_frame_pointers()),
      random_state_(seed) {}

// Knuth's generator: <random> is slow to compile.
std::size_t RandomStacks::random_below(std::size_t bound) {
  random_state_ = random_state_ * 6364136223846793005U + 1442695040888963407U;
  return (random_state_ >> 32) * bound >> 32;
}

double RandomStacks::time_walks(Unwinder unwinder, std::size_t stacks) {
  unwinder_ = unwinder;
  elapsed_ns_ = 0;
  for (; stacks != 0; --stacks) {
    calls_left_ = calls_ = kLeastCalls + random_below(kMostCalls - kLeastCalls + 1);
    functions_[random_below(kFunctions)](*this);
  }
  return elapsed_ns_;
}

RandomStacks::Call RandomStacks::enter(void* return_address) {
  known_pcs_[calls_left_--] = return_address;
  return {calls_left_ == 0 ? walk : functions_[random_below(kFunctions)], random_below(kCallSites)};
}

void RandomStacks::walk(RandomStacks& stacks) {
  stacks.known_pcs_[0] = __builtin_return_address(0);
  const double start = now_ns();
  const std::size_t depth = stacks.unwinder_(stacks.pcs_.data(), stacks.pcs_.size());
  stacks.elapsed_ns_ += now_ns() - start;

  constexpr std::size_t kOwnFrames = 2;  // The Unwinder and this function.
  const std::size_t known = stacks.calls_ + 1;
  if (depth < kOwnFrames + known ||
      !std::equal(stacks.known_pcs_.data(), stacks.known_pcs_.data() + known,
                  stacks.pcs_.data() + kOwnFrames)) {
    stacks.saw_wrong_trace_ = true;
  }
  ++stacks.walks_;
  stacks.frames_ += depth;
}

void RandomStacks::throw_if_wrong() const {
  if (saw_wrong_trace_) throw std::runtime_error("a trace differs from its random stack");
}

double RandomStacks::mean_depth() const {
  return static_cast<double>(frames_) / static_cast<double>(walks_);
}

}  // namespace sigwalk::bench
