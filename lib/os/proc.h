// What /proc says of this process.

#ifndef SIGWALK_LIB_OS_PROC_H_
#define SIGWALK_LIB_OS_PROC_H_

#include <sys/stat.h>

#include <cstddef>
#include <map>
#include <optional>
#include <system_error>
#include <vector>

namespace sigwalk::internal {

// It keeps the directory open, so that it needs no free descriptor later on.
class ThreadList {
 public:
  ThreadList() = default;
  ThreadList(const ThreadList&) = delete;
  ThreadList& operator=(const ThreadList&) = delete;
  ~ThreadList() { close(); }

  // The ids as gettid() gives them, in rising order. While threads come and go, the kernel may
  // leave one out.
  std::error_code read(std::vector<pid_t>& tids);

  void close() noexcept;

 private:
  [[nodiscard]] bool is_open() const noexcept;
  void translate(std::vector<pid_t>& tids);

  int descriptor_ = -1;
  struct stat identity_ {};
  std::optional<std::map<pid_t, pid_t>> own_ids_;  // By the id in /proc, if that is different.
};

// Whether /proc is that of an outer pid namespace, where our threads have other ids.
bool proc_has_other_ids();

// How many signals and timers count against this user's RLIMIT_SIGPENDING.
std::optional<std::size_t> queued_signals();

// At a cost that does not grow with them, and with no descriptor; 0 if /proc is hidden. A main
// thread that has exited still counts, as a zombie.
std::size_t count_threads() noexcept;

// False if the thread is gone or has the signal unblocked. Empty if that cannot be found out.
std::optional<bool> thread_blocks(pid_t tid, int signal);

bool thread_exists(pid_t tid) noexcept;
bool main_thread_has_exited() noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_PROC_H_
