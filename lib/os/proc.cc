#include "lib/os/proc.h"

#include <dirent.h>
#include <sys/syscall.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "lib/errors.h"
#include "lib/os/descriptors.h"

namespace sigwalk::internal {
namespace {

// The numbers that begin a line of a status file, such as 4711 and 2 in "NSpid:\t4711\t2".
struct Numbers {
  int count = 0;
  std::uint64_t last = 0;
};

// Thread 0 is the process.
Numbers status_line(const char* label, pid_t tid = 0, int base = 10) {
  char text[8192];  // Room for a thousand groups before the lines that we want.
  std::snprintf(text, sizeof text, tid == 0 ? "/proc/self/status" : "/proc/self/task/%d/status",
                tid);
  const int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  text[std::max<ssize_t>(read(file, text, sizeof text - 1), 0)] = '\0';
  close(file);
  Numbers numbers;
  char* at = std::strstr(text, label);
  if (at == nullptr) return numbers;
  for (at += std::strlen(label); *at == '\t'; ++numbers.count)
    numbers.last = std::strtoull(at + 1, &at, base);
  return numbers;
}

}  // namespace

// The host may close any descriptor, and use its number again.
bool ThreadList::is_open() const noexcept {
  struct stat status {};
  return descriptor_ >= 0 && fstat(descriptor_, &status) == 0 &&
         status.st_dev == identity_.st_dev && status.st_ino == identity_.st_ino;
}

std::error_code ThreadList::read(std::vector<pid_t>& tids) {
  tids.clear();
  if (!is_open()) {
    if (proc_has_other_ids()) own_ids_.emplace();
    descriptor_ = move_out_of_the_way(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (descriptor_ < 0 || fstat(descriptor_, &identity_) != 0) return last_system_error();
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
  if (own_ids_) translate(tids);
  std::sort(tids.begin(), tids.end());
  tids.erase(std::unique(tids.begin(), tids.end()), tids.end());
  return {};
}

// NSpid lists a thread's id in each namespace, from that of /proc down to the thread's own.
void ThreadList::translate(std::vector<pid_t>& tids) {
  std::map<pid_t, pid_t> living;
  for (const pid_t outer : tids) {
    if (living.insert(own_ids_->extract(outer)).inserted) continue;
    const std::uint64_t own = status_line("\nNSpid:", outer).last;
    if (own != 0) living.emplace(outer, static_cast<pid_t>(own));
  }
  tids.clear();
  for (const auto& [outer, own] : living) tids.push_back(own);
  own_ids_ = std::move(living);
}

void ThreadList::close() noexcept {
  if (is_open()) ::close(descriptor_);
  descriptor_ = -1;
}

bool proc_has_other_ids() { return status_line("\nNSpid:").count > 1; }

std::optional<std::size_t> queued_signals() {
  const Numbers numbers = status_line("\nSigQ:");
  return numbers.count != 0 ? std::optional(numbers.last) : std::nullopt;
}

// The directory has two links, and one more for each thread.
std::size_t count_threads() noexcept {
  struct stat tasks {};
  return stat("/proc/self/task", &tasks) == 0 && tasks.st_nlink > 2 ? tasks.st_nlink - 2 : 0;
}

std::optional<bool> thread_blocks(pid_t tid, int signal) {
  if (!thread_exists(tid)) return false;
  const Numbers mask = proc_has_other_ids() ? Numbers() : status_line("\nSigBlk:", tid, 16);
  if (mask.count == 0) return std::nullopt;
  return (mask.last >> (signal - 1) & 1) != 0;
}

bool thread_exists(pid_t tid) noexcept { return syscall(SYS_tgkill, getpid(), tid, 0) == 0; }

// A zombie has no memory, and so no link to its program.
bool main_thread_has_exited() noexcept {
  return access("/proc/self/exe", F_OK) != 0 && access("/proc/thread-self/exe", F_OK) == 0;
}

}  // namespace sigwalk::internal
