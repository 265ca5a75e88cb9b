// Turns the agents' samples into a Profile's.

#ifndef SIGWALK_TOOLS_RECORD_STACKS_H_
#define SIGWALK_TOOLS_RECORD_STACKS_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "sigwalk/profile.h"
#include "tools/record/inbox.h"
#include "tools/record/module_files.h"
#include "tools/record/summary.h"

namespace sigwalk::tool {

class Stacks {
 public:
  Stacks(Profile& profile, bool has_labels, Summary& summary)
      : profile_(profile), has_labels_(has_labels), summary_(summary), files_(profile) {}

  void add(const Letter& sample);

  // The JVM names its generated code only as it exits. So stacks that have any wait for one of
  // these.
  void settle_ended_processes();
  void settle_all();

 private:
  using Frame = std::variant<Profile::Location, std::uintptr_t>;  // An address is in no module.
  using Thread = std::tuple<pid_t, std::string, std::string>;     // Its id, and both names.
  struct Sum {
    std::int64_t samples = 0;
    std::chrono::nanoseconds time{0};
  };
  using Waiting = std::map<std::pair<Thread, std::vector<Frame>>, Sum>;

  std::vector<Frame> frames_of(const Letter& sample);
  void settle(pid_t pid, const Waiting& stacks);
  void add_to_profile(pid_t pid, const Thread& thread, const std::vector<Profile::Location>& stack,
                      Sum sum);

  Profile& profile_;
  bool has_labels_;
  Summary& summary_;
  ModuleFiles files_;
  std::chrono::system_clock::time_point start_ = std::chrono::system_clock::now();
  std::map<pid_t, Waiting> waiting_;
  // Those of them whose ids mean the same to us, so that we see them end.
  std::set<pid_t> watched_;
};

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_STACKS_H_
