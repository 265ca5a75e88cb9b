// Writes a byte of each page to a pipe, and drains it.

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "bench/harness/own_memory.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

bool can_read(char* first, std::size_t pages) {
  static int ends[2];
  static const bool is_open = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
  if (!is_open) return false;
  const FirstBytes bytes(first, pages);
  return writev(ends[1], bytes.sources(), static_cast<int>(pages)) > 0 &&
         read(ends[0], bytes.copy()->iov_base, pages) == static_cast<ssize_t>(pages);
}

const RivalProbe probe("pipe", can_read);

}  // namespace
}  // namespace sigwalk::bench
