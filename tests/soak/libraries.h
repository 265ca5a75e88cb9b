// Loads and unloads libraries that take each other's addresses, and walks through them.

#ifndef SIGWALK_TESTS_SOAK_LIBRARIES_H_
#define SIGWALK_TESTS_SOAK_LIBRARIES_H_

#include <cstdint>

namespace sigwalk::soak {

// Does so for some milliseconds on the calling thread, under its own timer.
void run_library_shift(std::uint64_t seed);

}  // namespace sigwalk::soak

#endif  // SIGWALK_TESTS_SOAK_LIBRARIES_H_
