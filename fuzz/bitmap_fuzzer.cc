// The page bitmap, with interrupted and abandoned probes, against a plain set.

#include <cstddef>
#include <cstdint>

#include "fuzz/fuzzer.h"
#include "tests/unit/support/bitmap_scenario.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return sigwalk::internal::fuzz<sigwalk::internal::BitmapScenario>(data, size);
}
