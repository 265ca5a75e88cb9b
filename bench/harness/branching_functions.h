// The functions that RandomStacks are made of.

#ifndef SIGWALK_BENCH_HARNESS_BRANCHING_FUNCTIONS_H_
#define SIGWALK_BENCH_HARNESS_BRANCHING_FUNCTIONS_H_

#include <array>
#include <cstddef>
#include <utility>

#include "bench/harness/frame_sizes.h"
#include "bench/harness/random_stacks.h"

namespace sigwalk::bench {

// FramePointers only keeps the copies apart, as in Links.
template <FramePointers>
class BranchingFunctions {
 public:
  static const RandomStacks::Function* all() {
    return all(std::make_index_sequence<RandomStacks::kFunctions>());
  }

 private:
  template <std::size_t... kIndices>
  static const RandomStacks::Function* all(std::index_sequence<kIndices...>) {
    static constexpr std::array<RandomStacks::Function, sizeof...(kIndices)> kAll{
        function<kIndices>...};
    return kAll.data();
  }

  template <std::size_t kIndex>
  [[gnu::noinline]] static void function(RandomStacks& stacks) {
    char locals[size_of_locals(kIndex)];
    const RandomStacks::Call call = stacks.enter(__builtin_return_address(0));
    call_from_site(call, stacks, std::make_index_sequence<RandomStacks::kCallSites>());
    // Live across the call, these make two functions in three save more registers,
    // the frame pointer among them where it is free.
    if constexpr (kIndex % 3 != 0) asm volatile("" : : "r"(call.site), "r"(call.callee));
    asm volatile("" : "=m"(locals) : "i"(kIndex));  // No two functions can be merged.
  }

  template <std::size_t... kSites>
  [[gnu::always_inline]] static void call_from_site(RandomStacks::Call call, RandomStacks& stacks,
                                                    std::index_sequence<kSites...>) {
    static_cast<void>((call_if_at<kSites>(call, stacks) || ...));
  }

  template <std::size_t kSite>
  [[gnu::always_inline]] static bool call_if_at(RandomStacks::Call call, RandomStacks& stacks) {
    if (call.site != kSite) return false;
    call.callee(stacks);
    asm volatile("" : : "i"(kSite));  // Nor can two call sites.
    return true;
  }
};

const RandomStacks::Function* branching_functions_without_frame_pointers();

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_BRANCHING_FUNCTIONS_H_
