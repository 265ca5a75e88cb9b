// Walks by a trail of a stack that keeps changing, against plain ones.

#include <cstddef>
#include <cstdint>

#include "fuzz/fuzzer.h"
#include "tests/unit/support/trail_scenario.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return sigwalk::internal::fuzz<sigwalk::internal::TrailScenario>(data, size);
}
