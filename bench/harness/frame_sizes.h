// The sizes of the frames in the benchmark's stacks.

#ifndef SIGWALK_BENCH_HARNESS_FRAME_SIZES_H_
#define SIGWALK_BENCH_HARNESS_FRAME_SIZES_H_

#include <cstddef>
#include <iterator>

#include "bench/harness/frame_record.h"

namespace sigwalk::bench {

// Mostly small, a few large, with the published mean of 329 bytes. Each row begins
// and ends small, as those places in a trace go to the harness's own frames.
inline constexpr std::size_t kFrameSizes[] = {32, 64, 112, 2048, 96,  160, 48, 64,  //
                                              48, 32, 256, 1536, 464, 192, 64, 48};

constexpr std::size_t size_of_locals(std::size_t function) {
  return kFrameSizes[function % std::size(kFrameSizes)] - sizeof(FrameRecord);
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_FRAME_SIZES_H_
