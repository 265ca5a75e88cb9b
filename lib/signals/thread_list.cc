#include "lib/signals/thread_list.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "lib/signals/descriptors.h"
#include "lib/signals/errors.h"

namespace sigwalk::internal {

bool ThreadList::is_still_ours() const noexcept {
  struct stat status {};
  return descriptor_ >= 0 && fstat(descriptor_, &status) == 0 && status.st_dev == device_ &&
         status.st_ino == inode_;
}

std::error_code ThreadList::read(std::vector<pid_t>& tids) {
  tids.clear();
  if (!is_still_ours()) {
    descriptor_ = move_out_of_the_way(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status {};
    if (descriptor_ < 0 || fstat(descriptor_, &status) != 0) return last_system_error();
    device_ = status.st_dev;
    inode_ = status.st_ino;
  }
  if (lseek(descriptor_, 0, SEEK_SET) != 0) return last_system_error();
  alignas(dirent) char entries[8192];
  long size = 0;
  while ((size = syscall(SYS_getdents64, descriptor_, entries, sizeof entries)) > 0) {
    for (long offset = 0; offset < size;) {
      const auto* const entry = reinterpret_cast<const dirent*>(entries + offset);
      if (const pid_t tid = std::atoi(entry->d_name)) tids.push_back(tid);
      offset += entry->d_reclen;
    }
  }
  if (size < 0) return last_system_error();
  std::sort(tids.begin(), tids.end());
  tids.erase(std::unique(tids.begin(), tids.end()), tids.end());
  return {};
}

void ThreadList::close() noexcept {
  if (is_still_ours()) ::close(descriptor_);
  descriptor_ = -1;
}

bool thread_exists(pid_t tid) noexcept { return syscall(SYS_tgkill, getpid(), tid, 0) == 0; }

bool main_thread_has_exited() noexcept {
  return access("/proc/self/exe", F_OK) != 0 && access("/proc/thread-self/exe", F_OK) == 0;
}

// The directory has two links, and one for each thread, the zombie included.
bool main_thread_has_left_only(std::size_t count) noexcept {
  struct stat tasks {};
  return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink == 2 + 1 + count &&
         main_thread_has_exited();
}

}  // namespace sigwalk::internal
