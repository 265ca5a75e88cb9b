// Cases that compare two unwinders on RandomStacks.

#ifndef SIGWALK_BENCH_HARNESS_RANDOM_WALKS_H_
#define SIGWALK_BENCH_HARNESS_RANDOM_WALKS_H_

#include "bench/harness/call_chain.h"
#include "bench/harness/case.h"

namespace sigwalk::bench {

struct RandomWalks {
  Unwinder subject;
  Unwinder reference;
  FramePointers frame_pointers;
  bool has_second_thread;  // It walks stacks of its own, with the unwinder whose turn it is.
};

// Adds the counters `depth` and, where they can be counted, `system_calls` for one
// walk to those of Rounds.
Measurement measure_random_walks(const RandomWalks& walks);

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_RANDOM_WALKS_H_
