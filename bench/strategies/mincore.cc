// Asks which pages are resident, which fails only if one is not mapped.

#include <sys/mman.h>

#include "bench/harness/mapping.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

bool can_read(char* first, std::size_t pages) {
  unsigned char resident[RivalProbe::kMaxPages];
  return mincore(first, pages * page_size(), resident) == 0;
}

const RivalProbe probe("mincore", can_read);

}  // namespace
}  // namespace sigwalk::bench
