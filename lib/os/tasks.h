// What /proc says of each thread, for a signal handler. Each function holds one descriptor at a
// time.

#ifndef SIGWALK_LIB_OS_TASKS_H_
#define SIGWALK_LIB_OS_TASKS_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/callback.h"

namespace sigwalk::internal {

using ThreadName = char[16];

// A thread by its id in /proc, which may be that of an outer pid namespace.
class Task {
 public:
  struct Status {
    pid_t tid;  // As gettid() gives it.
    std::uint64_t blocked_signals;
  };

  // Where a thread is that has gone to sleep in the kernel.
  struct Sleep {
    Address sp;
    Address pc;
    std::uint64_t awaited_signals;  // By sigwait. The status shows them as not blocked meanwhile.
  };

  constexpr explicit Task(pid_t id = 0) noexcept : id_(id) {}

  // False if they cannot be listed.
  static bool for_each(Callback<void(Task)> visit) noexcept;

  // Empty once the thread has exited.
  [[nodiscard]] std::optional<Status> status() const noexcept;

  // Empty while it runs, and in a process that may not dump core.
  [[nodiscard]] std::optional<Sleep> sleep() const noexcept;

  void read_name(ThreadName& name) const noexcept;

 private:
  pid_t id_;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_OS_TASKS_H_
