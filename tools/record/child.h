// The recorded command, as a process.

#ifndef SIGWALK_TOOLS_RECORD_CHILD_H_
#define SIGWALK_TOOLS_RECORD_CHILD_H_

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

namespace sigwalk::tool {

struct Outcome {
  int exit_status;                    // 128 + the signal, if one killed it.
  std::chrono::nanoseconds cpu_time;  // With that of the children that it waited for.
};

class Child {
 public:
  // Starts it with the agent preloaded, or throws a Failure. From then on, signals
  // that would end the recorder are the child's.
  Child(const std::string& program, std::vector<std::string> arguments, int mailbox_id);

  [[nodiscard]] pid_t pid() const { return pid_; }

  // Passes signals on until it has ended.
  Outcome wait();

 private:
  pid_t pid_;
  sigset_t awaited_{};
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_CHILD_H_
