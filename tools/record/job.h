// Keeps job control working, though the recorder has the command's place in the shell's job.
//
// Alone, the command would lead the job's process group, and the shell would see it stop. So where
// it makes a group of its own, as `timeout` does, that group stands for the job. And where it stops
// itself, as Node.js does for Ctrl-Z, the recorder stops too.

#ifndef SIGWALK_TOOLS_RECORD_JOB_H_
#define SIGWALK_TOOLS_RECORD_JOB_H_

#include <sys/types.h>

#include "tools/record/descriptor.h"

namespace sigwalk::tool {

// It does nothing unless the recorder leads a process group, and has a terminal.
class Job {
 public:
  explicit Job(pid_t command);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // Nothing tells of a change of group, so call this now and then.
  void follow_command() const;

  // For a signal that the terminal has sent to the recorder's group.
  void pass_on_typed(int signal) const;

  // Returns once the shell has continued the job.
  void stop_with_command(int signal) const;

 private:
  [[nodiscard]] bool has_own_group() const;
  [[nodiscard]] bool is_in_foreground(pid_t group) const;
  void give_terminal_to(pid_t group) const;

  pid_t command_;
  Descriptor terminal_;
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_JOB_H_
