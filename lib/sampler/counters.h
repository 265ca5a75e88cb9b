#ifndef SIGWALK_LIB_SAMPLER_COUNTERS_H_
#define SIGWALK_LIB_SAMPLER_COUNTERS_H_

#include <atomic>
#include <cstdint>

#include "sigwalk/sampler.h"

namespace sigwalk::internal {

// They only count, in threads and in handlers, and order nothing.
struct Counters {
  std::atomic<std::uint64_t> samples{0};
  std::atomic<std::uint64_t> dropped{0};
  std::atomic<std::int64_t> dropped_nanoseconds{0};
  std::atomic<std::uint64_t> threads{0};
  std::atomic<std::uint64_t> threads_on_timer{0};
  std::atomic<std::uint64_t> threads_missed{0};
  std::atomic<std::uint64_t> short_of_stack{0};
  std::atomic<bool> signal_lost{false};

  // `unvisited` are the signals that had too little stack even to reach the run.
  [[nodiscard]] SamplerStats stats(std::uint64_t unvisited) const {
    return {samples,
            dropped,
            std::chrono::nanoseconds(dropped_nanoseconds),
            threads,
            threads_on_timer,
            threads_missed,
            short_of_stack + unvisited,
            signal_lost};
  }
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SAMPLER_COUNTERS_H_
