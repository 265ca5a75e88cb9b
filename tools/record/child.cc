#include "tools/record/child.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <filesystem>

#include "tools/mailbox.h"
#include "tools/record/failure.h"
#include "tools/record/job.h"
#include "tools/record/proc.h"

namespace sigwalk::tool {
namespace {

// A name for the agent that LD_PRELOAD can hold.
std::string find_agent() {
  char executable[PATH_MAX] = {};
  if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0) {
    throw system_failure("cannot read /proc/self/exe");
  }
  const std::filesystem::path libdir =
      std::filesystem::path(executable).parent_path() / SIGWALK_LIBDIR_FROM_BINDIR;
  std::string path = libdir.lexically_normal() / "sigwalk/libsigwalk_agent.so";
  if (access(path.c_str(), R_OK) != 0) throw system_failure("cannot read " + path);
  if (path.find_first_of(" :$") == std::string::npos) return path;

  // The loader has no quoting for those. The descriptor stays open until we exit.
  const int agent = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (agent < 0) throw system_failure("cannot open " + path);
  return "/proc/" + std::to_string(getpid()) + "/fd/" + std::to_string(agent);
}

void export_agent(int mailbox_id) {
  const char* const others = std::getenv("LD_PRELOAD");
  const std::string preload = (others != nullptr ? others + std::string(":") : "") + find_agent();
  // GCC's ASan otherwise refuses to start behind a preloaded library.
  const char* const asan = std::getenv("ASAN_OPTIONS");
  const std::string asan_options =
      "verify_asan_link_order=0:" + std::string(asan != nullptr ? asan : "");
  const std::string filters = std::to_string(10'000 + number_in_status("self", "Seccomp_filters"));
  if (setenv(kFiltersVariable, filters.c_str() + 1, 1) != 0 ||
      setenv("LD_PRELOAD", preload.c_str(), 1) != 0 ||
      setenv("ASAN_OPTIONS", asan_options.c_str(), 1) != 0 ||
      setenv(kMailboxVariable, std::to_string(mailbox_id).c_str(), 1) != 0) {
    throw system_failure("cannot set the environment");
  }
}

// The recorder holds a descriptor for each module and thread. The child keeps its own limit.
void raise_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// The recorder, or a descendant of it.
bool is_ours(pid_t pid) {
  while (pid != 0 && pid != getpid()) {
    pid = static_cast<pid_t>(number_in_status(std::to_string(pid), "PPid"));
  }
  return pid != 0;
}

std::chrono::nanoseconds to_duration(const timeval& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

}  // namespace

// Not posix_spawn, which cannot hand on an ignored SIGCHLD or run a script without #!.
Child::Child(const std::string& program, std::vector<std::string> arguments, int mailbox_id) {
  export_agent(mailbox_id);
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  // All but those that stop and continue the recorder along with the command.
  sigfillset(&awaited_);
  for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT}) sigdelset(&awaited_, signal);
  sigset_t inherited_mask;
  sigprocmask(SIG_BLOCK, &awaited_, &inherited_mask);
  const auto inherited_action = std::signal(SIGCHLD, SIG_DFL);

  int exec_error_pipe[2];
  if (pipe2(exec_error_pipe, O_CLOEXEC) != 0) throw system_failure("cannot create a pipe");
  pid_ = fork();
  if (pid_ < 0) throw system_failure("cannot fork");
  int error = 0;
  if (pid_ == 0) {
    std::signal(SIGCHLD, inherited_action);
    sigprocmask(SIG_SETMASK, &inherited_mask, nullptr);
    execvp(program.c_str(), argv.data());
    error = errno;
    _exit(write(exec_error_pipe[1], &error, sizeof error) > 0 ? 0 : Failure::kCannotRun);
  }
  close(exec_error_pipe[1]);
  const bool has_failed = read(exec_error_pipe[0], &error, sizeof error) > 0;
  close(exec_error_pipe[0]);
  if (has_failed) {
    waitpid(pid_, nullptr, 0);
    throw Failure("cannot run " + program + ": " + std::strerror(error),
                  error == ENOENT ? Failure::kNotFound : Failure::kCannotRun);
  }
  std::signal(SIGPIPE, SIG_IGN);  // A closed standard error must not change the exit status.
  raise_descriptor_limit();
}

Outcome Child::wait() {
  int status = 0;
  rusage usage{};
  for (const Job job(pid_);;) {
    if (wait4(pid_, &status, WNOHANG | WUNTRACED, &usage) == pid_) {
      if (!WIFSTOPPED(status)) break;
      job.stop_with_command(WSTOPSIG(status));
    }
    job.follow_command();
    siginfo_t info{};
    const timespec patience{0, 50'000'000};
    const int signal = sigtimedwait(&awaited_, &info, &patience);
    if (signal < 0 || signal == SIGCHLD) continue;
    // The kernel sends these two to one process: the session's leader, or one that has inherited an
    // alarm. And the command's own processes mean either their group or their parent.
    if (info.si_code == SI_KERNEL && signal != SIGHUP && signal != SIGALRM) {
      job.pass_on_typed(signal);
    } else if (!is_ours(info.si_pid)) {
      kill(pid_, signal);
    }
  }
  return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
          to_duration(usage.ru_utime) + to_duration(usage.ru_stime)};
}

}  // namespace sigwalk::tool
