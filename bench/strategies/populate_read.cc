// Asks the kernel to fault the pages in for reading (Linux 5.14).

#include <sys/mman.h>

#include "bench/harness/mapping.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

constexpr int kMadvPopulateRead = 22;  // Newer than some distributions' headers.

bool can_read(char* first, std::size_t pages) {
  return madvise(first, pages * page_size(), kMadvPopulateRead) == 0;
}

const RivalProbe probe("MADV_POPULATE_READ", can_read);

}  // namespace
}  // namespace sigwalk::bench
