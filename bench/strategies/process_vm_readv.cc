// Reads a byte of each page as if from another process.

#include "bench/harness/own_memory.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

bool can_read(char* first, std::size_t pages) { return readable_pages(first, pages) == pages; }

const RivalProbe probe("process_vm_readv", can_read);

}  // namespace
}  // namespace sigwalk::bench
