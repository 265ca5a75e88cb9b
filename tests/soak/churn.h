// What threads do while they are sampled: make stacks and mappings, post bait
// that points into them, and take them away again.

#ifndef SIGWALK_TESTS_SOAK_CHURN_H_
#define SIGWALK_TESTS_SOAK_CHURN_H_

#include <cstdint>

namespace sigwalk::soak {

// Churns for some milliseconds on the calling thread, under its own timer.
void run_shift(std::uint64_t seed);

// Ends the fibers that shifts have left parked.
void finish_fibers(std::uint64_t seed);

}  // namespace sigwalk::soak

#endif  // SIGWALK_TESTS_SOAK_CHURN_H_
