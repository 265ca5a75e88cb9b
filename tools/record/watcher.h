// Has each thread of the recorded processes signalled, by a perf event that the recorder holds. So
// the program has no descriptor of ours to close, and needs no thread of ours to find its others.

#ifndef SIGWALK_TOOLS_RECORD_WATCHER_H_
#define SIGWALK_TOOLS_RECORD_WATCHER_H_

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "tools/mailbox.h"
#include "tools/record/descriptor.h"
#include "tools/record/inbox.h"
#include "tools/record/summary.h"

namespace sigwalk::tool {

class Watcher {
 public:
  Watcher(const Inbox& inbox, Unsampled& unsampled);

  // Takes an agent's word that a process or thread has started, or that the signal has changed.
  void heed(const Header& notice);

  // Finds the threads that no agent has announced, and lets go of those that have ended. Names the
  // processes under `root` that have no agent.
  void survey(pid_t root);

 private:
  struct Process {
    int signal;  // 0 once its agent has stood aside.
    std::uintptr_t mailbox_address;
    std::filesystem::path program;
    std::map<pid_t, Descriptor> events;  // Not open, if the kernel has refused one.
  };

  [[nodiscard]] Descriptor open_event(const Process& process, pid_t tid) const;
  static bool has_same_agent(pid_t tid, const Process& process);
  void name_strangers(pid_t root);

  const Inbox& inbox_;
  Unsampled& unsampled_;
  bool may_use_perf_;
  std::map<pid_t, Process> processes_;

  struct Stranger {
    std::string reason;
    int sightings;
  };
  std::map<pid_t, Stranger> strangers_;  // As of the last survey.
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_WATCHER_H_
