#include "tools/record/job.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

namespace sigwalk::tool {
namespace {

bool is_pipe(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISFIFO(status.st_mode);
}

bool writes_to_pipe() { return is_pipe(STDOUT_FILENO) || is_pipe(STDERR_FILENO); }

}  // namespace

Job::Job(pid_t command)
    : command_(command),
      terminal_(getpgrp() == getpid() ? open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1) {}

Job::~Job() {
  if (is_in_foreground(command_)) give_terminal_to(getpgrp());
}

bool Job::has_own_group() const {
  return terminal_ && getpgid(command_) == command_ && getsid(command_) == getsid(0);
}

bool Job::is_in_foreground(pid_t group) const { return tcgetpgrp(terminal_.number()) == group; }

// From the background, the kernel allows that only with SIGTTOU blocked.
void Job::give_terminal_to(pid_t group) const {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  tcsetpgrp(terminal_.number(), group);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

// The rest of a pipeline is in the recorder's group, and a pager there needs the terminal more.
void Job::follow_command() const {
  if (!has_own_group() || !is_in_foreground(getpgrp()) || writes_to_pipe()) return;
  give_terminal_to(command_);
  killpg(command_, SIGCONT);  // It may have been stopped for reading too early.
}

void Job::pass_on_typed(int signal) const {
  if (has_own_group()) killpg(command_, signal);
}

// SIGTTIN and SIGTTOU stop a whole group. And whoever sends SIGSTOP may continue the command by its
// id, which would leave the recorder stopped; but that is also how a nested shell suspends itself.
// With no shell above, the kernel ignores our SIGTSTP, as it would have the command's.
void Job::stop_with_command(int signal) const {
  const bool may_be_nested_shell = getsid(0) != getpid() && has_own_group() &&
                                   (is_in_foreground(command_) || is_in_foreground(getpgrp()));
  if (!terminal_ || !(signal == SIGTSTP || (signal == SIGSTOP && may_be_nested_shell))) return;
  raise(signal);
  follow_command();
  if (has_own_group()) killpg(command_, SIGCONT);
}

}  // namespace sigwalk::tool
