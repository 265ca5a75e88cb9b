// What the command says on standard error when the recording is over.

#ifndef SIGWALK_TOOLS_RECORD_SUMMARY_H_
#define SIGWALK_TOOLS_RECORD_SUMMARY_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "sigwalk/profile.h"

namespace sigwalk::tool {

// The processes that were not sampled, by name and reason.
class Unsampled {
 public:
  // `reason` goes on from the name, as in "is statically linked".
  void add(pid_t pid, const std::string& name, const std::string& reason);
  [[nodiscard]] bool empty() const { return groups_.empty(); }
  void print() const;

 private:
  struct Group {
    pid_t first;
    std::uint64_t count;
  };
  std::map<std::pair<std::string, std::string>, Group> groups_;
};

struct Summary {
  std::uint64_t samples = 0;
  std::uint64_t complete = 0;  // Samples that reach their thread's first frame.
  std::uint64_t cut = 0;       // Samples that were too deep.
  std::uint64_t dropped = 0;
  Unsampled unsampled;
  std::chrono::nanoseconds sampled_time{0};
  std::chrono::nanoseconds cpu_time{0};                                       // Sampled or not.
  std::unordered_map<Profile::Location, std::chrono::nanoseconds> own_times;  // By innermost frame.
};

void print(const Summary& summary, Profile& profile);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_SUMMARY_H_
