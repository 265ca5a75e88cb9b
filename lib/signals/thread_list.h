// The threads of this process, from /proc.

#ifndef SIGWALK_LIB_SIGNALS_THREAD_LIST_H_
#define SIGWALK_LIB_SIGNALS_THREAD_LIST_H_

#include <sys/types.h>

#include <cstddef>
#include <system_error>
#include <vector>

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// It keeps the directory open, so that it needs no free descriptor later on.
class ThreadList {
 public:
  ThreadList() = default;
  ThreadList(const ThreadList&) = delete;
  ThreadList& operator=(const ThreadList&) = delete;
  ~ThreadList() { close(); }

  // In rising order. While threads come and go, the kernel may leave one out.
  std::error_code read(std::vector<pid_t>& tids);

  void close() noexcept;

 private:
  // The host may close any descriptor, and use its number again.
  [[nodiscard]] bool is_still_ours() const noexcept;

  int descriptor_ = -1;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

bool thread_exists(pid_t tid) noexcept;

// It still exists then, as a zombie.
bool main_thread_has_exited() noexcept;

// Whether the main thread has exited, leaving just `count` others. It needs no descriptor.
bool main_thread_has_left_only(std::size_t count) noexcept;

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_SIGNALS_THREAD_LIST_H_
