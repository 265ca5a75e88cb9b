// Asks for a write-back that does nothing, and fails only if a page is not mapped.

#include <sys/mman.h>

#include "bench/harness/mapping.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

bool can_read(char* first, std::size_t pages) {
  return msync(first, pages * page_size(), MS_ASYNC) == 0;
}

const RivalProbe probe("msync", can_read);

}  // namespace
}  // namespace sigwalk::bench
