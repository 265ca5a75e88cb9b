// Sends a byte of each page to this process. The kernel loads them, and pins only the target.

#include <sys/uio.h>

#include "bench/harness/own_memory.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

bool can_read(char* first, std::size_t pages) {
  const FirstBytes bytes(first, pages);
  return process_vm_writev(own_pid(), bytes.sources(), pages, bytes.copy(), 1, 0) ==
         static_cast<ssize_t>(pages);
}

const RivalProbe probe("process_vm_writev", can_read);

}  // namespace
}  // namespace sigwalk::bench
