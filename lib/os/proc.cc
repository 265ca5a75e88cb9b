#include "lib/os/proc.h"

#include <dirent.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <string>

#include "lib/errors.h"
#include "lib/os/descriptors.h"

namespace sigwalk::internal {
namespace {

// The numbers that begin a line of a status file, such as 4711 and 2 in "NSpid:\t4711\t2".
std::vector<long> status_line(const std::string& label, const char* path = "/proc/self/status",
                              int directory = AT_FDCWD) {
  std::string text(1 << 14, '\0');  // Room for some two thousand groups before those lines.
  const int file = openat(directory, path, O_RDONLY | O_CLOEXEC);
  const bool was_read = file >= 0 && read(file, text.data(), text.size()) > 0;
  if (file >= 0) close(file);
  std::vector<long> numbers;
  const std::size_t start = was_read ? text.find("\n" + label) : std::string::npos;
  if (start == std::string::npos) return numbers;
  for (char* at = &text[start + 1 + label.size()]; *at == '\t';) {
    numbers.push_back(std::strtol(at + 1, &at, 10));
  }
  return numbers;
}

}  // namespace

// The host may close any descriptor and use its number again, so this checks that it is still
// the directory. That has two links, and one more for each thread.
std::size_t ThreadList::count() const noexcept {
  struct stat status {};
  const bool is_ours = descriptor_ >= 0 && fstat(descriptor_, &status) == 0 &&
                       status.st_dev == identity_.st_dev && status.st_ino == identity_.st_ino;
  return is_ours ? std::max<std::size_t>(status.st_nlink, 3) - 2 : 0;
}

std::error_code ThreadList::read(std::vector<pid_t>& tids) {
  tids.clear();
  if (count() == 0) {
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
    const auto ids =
        status_line("NSpid:", (std::to_string(outer) + "/status").c_str(), descriptor_);
    if (!ids.empty() && ids.back() > 0) living.emplace(outer, static_cast<pid_t>(ids.back()));
  }
  tids.clear();
  for (const auto& [outer, own] : living) tids.push_back(own);
  own_ids_ = std::move(living);
}

void ThreadList::close() noexcept {
  if (count() != 0) ::close(descriptor_);
  descriptor_ = -1;
}

bool proc_has_other_ids() { return status_line("NSpid:").size() > 1; }

std::optional<std::size_t> queued_signals() {
  const std::vector<long> numbers = status_line("SigQ:");
  return numbers.empty() ? std::nullopt : std::optional(static_cast<std::size_t>(numbers[0]));
}

bool thread_exists(pid_t tid) noexcept { return syscall(SYS_tgkill, getpid(), tid, 0) == 0; }

// A zombie has no memory, and so no link to its program.
bool main_thread_has_exited() noexcept {
  return access("/proc/self/exe", F_OK) != 0 && access("/proc/thread-self/exe", F_OK) == 0;
}

}  // namespace sigwalk::internal
