#include "tools/record/reasons.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "tools/record/proc.h"
#include "tools/record/program.h"

namespace sigwalk::tool {

const char* describe(Reason reason) {
  switch (reason) {
    case Reason::other_libc:
      return "does not use glibc";
    case Reason::thread_sanitizer:
      return "uses ThreadSanitizer";
    case Reason::both_signals:
      return "has its own use for both SIGURG and SIGWINCH";
    case Reason::alternate_stack:
      return "has set an alternate signal stack that is too small, a local array, or shared";
    case Reason::sandbox:
      return "has entered a seccomp sandbox that forbids what sampling needs";
    case Reason::memory_limit:
      return "locks or limits its memory, and has none to spare";
    case Reason::many_threads:
      return "has over 4,096 threads";
    case Reason::none:
      break;
  }
  return "has overwritten the agent's memory";
}

std::string why_it_has_no_agent(pid_t pid) {
  const std::string maps = read_file(proc_path(pid, "maps"));
  if (maps.find(" /SYSV00000000 ") != std::string::npos) {
    return is_unknown_to_libc(pid) ? "was started by clone, and not by fork" : "";
  }
  const std::string process = std::to_string(pid);
  // The kernel hides a privileged process from us, and a zombie has no mappings either.
  if (maps.empty()) {
    const bool is_privileged = number_in_status(process, "CapPrm") != 0 && getuid() != 0 &&
                               number_in_status(process, "VmSize") != 0;
    return is_privileged ? "is set-uid, or has capabilities" : "";
  }
  if (number_in_status(process, "Uid") != getuid()) return "was started as another user";
  if (const char* const obstacle = obstacle_in(proc_path(pid, "exe"))) return obstacle;

  const std::string environment = '\0' + read_file(proc_path(pid, "environ"));
  const auto value_of = [&](const std::string& variable) {
    const std::size_t at = environment.find('\0' + variable + '=');
    return std::string(at != std::string::npos ? &environment[at + variable.size() + 2] : "");
  };
  if (value_of(kMailboxVariable).empty() || value_of(kFiltersVariable).empty() ||
      value_of("LD_PRELOAD").empty()) {
    return "was started without sigwalk's environment variables";
  }
  if (number_in_status(process, "Seccomp_filters") >
      std::strtoull(value_of(kFiltersVariable).c_str(), nullptr, 10)) {
    return "was started in a seccomp sandbox that may forbid what sampling needs";
  }
  std::error_code error;
  if (!std::filesystem::equivalent(proc_path(pid, "ns/ipc"), "/proc/self/ns/ipc", error) &&
      !error) {
    return "was started in another IPC namespace";
  }
  if (access(proc_path(pid, "root/proc/sys").c_str(), F_OK) != 0) {
    return "was started without /proc";
  }
  return {};
}

}  // namespace sigwalk::tool
