#ifndef SIGWALK_LIB_OS_DESCRIPTORS_H_
#define SIGWALK_LIB_OS_DESCRIPTORS_H_

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace sigwalk::internal {

// Programs name low descriptors outright, so this gives `descriptor` a high number. The top
// quarter of the limit is left to the host: rather than use it, this closes it and returns -1.
inline int move_out_of_the_way(int descriptor) {
  if (descriptor < 0) return -1;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const auto floor = static_cast<int>(std::min<rlim_t>(limit.rlim_cur / 2, 512));
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, floor);
  close(descriptor);
  if (moved >= 0 && static_cast<rlim_t>(moved) < limit.rlim_cur / 4 * 3) return moved;
  if (moved >= 0) close(moved);
  errno = EMFILE;
  return -1;
}

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_DESCRIPTORS_H_
