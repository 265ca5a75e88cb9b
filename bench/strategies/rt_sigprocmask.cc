// Offers each page as a signal mask. The kernel reads it before it rejects the invalid `how`.

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "bench/harness/mapping.h"
#include "bench/harness/rival_probe.h"

namespace sigwalk::bench {
namespace {

constexpr long kInvalidHow = -1;
constexpr std::size_t kKernelMaskSize = 8;

bool can_read(char* first, std::size_t pages) {
  for (std::size_t page = 0; page < pages; ++page) {
    syscall(SYS_rt_sigprocmask, kInvalidHow, first + page * page_size(), nullptr, kKernelMaskSize);
    if (errno != EINVAL) return false;
  }
  return true;
}

const RivalProbe probe("rt_sigprocmask", can_read);

}  // namespace
}  // namespace sigwalk::bench
