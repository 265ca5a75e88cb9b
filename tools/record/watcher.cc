#include "tools/record/watcher.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <sstream>
#include <vector>

#include "tools/record/proc.h"
#include "tools/record/reasons.h"

namespace sigwalk::tool {
namespace {

std::filesystem::path program_of(pid_t tid) {
  std::error_code error;
  return std::filesystem::read_symlink(proc_path(tid, "exe"), error);
}

}  // namespace

// A filter cannot be asked what it does, and systemd's @system-service kills for perf_event_open.
Watcher::Watcher(const Inbox& inbox, Unsampled& unsampled)
    : inbox_(inbox), unsampled_(unsampled), may_use_perf_(prctl(PR_GET_SECCOMP) <= 0) {}

Descriptor Watcher::open_event(const Process& process, pid_t tid) const {
  if (!may_use_perf_ || (process.signal != SIGURG && process.signal != SIGWINCH)) {
    return Descriptor();
  }
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_TASK_CLOCK;
  attributes.sample_period = static_cast<std::uint64_t>(inbox_.period().count());
  attributes.exclude_kernel = 1;  // A signal in the kernel would cut reads short.
  attributes.exclude_hv = 1;
  attributes.remove_on_exec = 1;
  Descriptor event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  // To signal a thread that has no agent could do harm. An exec from here on removes the event.
  if (!event || !has_mailbox(tid, process.mailbox_address)) return Descriptor();

  // Signals carry the number through which O_ASYNC was set. The copy must not keep the event open.
  const int marked = inbox_.event_descriptor();
  const Descriptor placeholder(fcntl(marked, F_DUPFD_CLOEXEC, 0));
  const f_owner_ex owner{F_OWNER_TID, tid};
  const bool is_set = placeholder && dup3(event.number(), marked, O_CLOEXEC) >= 0 &&
                      fcntl(marked, F_SETOWN_EX, &owner) == 0 &&
                      fcntl(marked, F_SETSIG, process.signal) == 0 &&
                      fcntl(marked, F_SETFL, O_ASYNC) == 0;
  dup3(placeholder.number(), marked, O_CLOEXEC);
  return is_set ? std::move(event) : Descriptor();
}

void Watcher::heed(const Header& notice) {
  const std::string name = text_of(notice.process_name);
  if (notice.reason != Reason::none) unsampled_.add(notice.pid, name, describe(notice.reason));
  Process announced{notice.signal, notice.mailbox_address, program_of(notice.tid), {}};
  const auto known = processes_.find(notice.pid);
  const bool is_known =
      known != processes_.end() && known->second.mailbox_address == notice.mailbox_address;

  if (notice.subject == Subject::thread_started) {
    if (is_known) known->second.events[notice.tid] = open_event(known->second, notice.tid);
    return;
  }
  if (is_known) {
    // Each thread's old event must be silent before the agent is answered. The survey makes new
    // ones.
    known->second = std::move(announced);
  } else if (has_mailbox(notice.tid, notice.mailbox_address)) {
    processes_[notice.pid] = std::move(announced);
  } else {
    return;
  }
  Process& process = processes_[notice.pid];
  const Descriptor& event = process.events[notice.tid] = open_event(process, notice.tid);
  if (notice.subject == Subject::process_started && notice.signal != 0 && !notice.has_timers &&
      !event && has_mailbox(notice.tid, notice.mailbox_address)) {
    unsampled_.add(notice.pid, name, "can have no perf event, and its RLIMIT_SIGPENDING is tight");
  }
}

void Watcher::survey(pid_t root) {
  for (auto entry = processes_.begin(); entry != processes_.end();) {
    auto& [pid, process] = *entry;
    std::map<pid_t, Descriptor> events;
    for (const pid_t tid : numbers_in_folder(proc_path(pid, "task"))) {
      const auto known = process.events.find(tid);
      if (known != process.events.end()) {
        events[tid] = std::move(known->second);
      } else if (!is_unknown_to_libc(tid)) {
        events[tid] = open_event(process, tid);
      }
    }
    process.events = std::move(events);
    entry = process.events.empty() ? processes_.erase(entry) : std::next(entry);
  }
  name_strangers(root);
}

// One that has stood aside may have no mailbox, and then only a change of program shows an exec.
bool Watcher::has_same_agent(pid_t tid, const Process& process) {
  return process.signal != 0 ? has_mailbox(tid, process.mailbox_address)
                             : program_of(tid) == process.program;
}

// A process that is in the middle of an exec can look like anything, so it is looked at twice.
void Watcher::name_strangers(pid_t root) {
  std::map<pid_t, Stranger> strangers;
  for (std::vector<pid_t> unvisited{root}; !unvisited.empty();) {
    const pid_t pid = unvisited.back();
    unvisited.pop_back();
    const std::vector<pid_t> tids = numbers_in_folder(proc_path(pid, "task"));
    for (const pid_t tid : tids) {
      std::istringstream children(
          read_file(proc_path(pid, "task/" + std::to_string(tid) + "/children")));
      for (pid_t child = 0; children >> child;) unvisited.push_back(child);
    }
    const auto known = processes_.find(pid);
    if (tids.empty() || (known != processes_.end() && has_same_agent(tids.back(), known->second))) {
      continue;
    }
    Stranger& stranger = strangers[pid] = strangers_[pid];
    if (stranger.sightings == 2) continue;
    const std::string reason = why_it_has_no_agent(pid);
    stranger = {reason, !reason.empty() && reason == stranger.reason ? 2 : 1};
    if (stranger.sightings == 2) {
      const std::string name = read_file(proc_path(pid, "comm"));
      unsampled_.add(pid, name.substr(0, name.rfind('\n')), reason);
    }
  }
  strangers_ = std::move(strangers);
}

}  // namespace sigwalk::tool
