// What the command says on standard error when the recording is over.

#ifndef SIGWALK_TOOLS_RECORD_SUMMARY_H_
#define SIGWALK_TOOLS_RECORD_SUMMARY_H_

#include <chrono>
#include <cstdint>
#include <unordered_map>

#include "sigwalk/profile.h"

namespace sigwalk::tool {

struct Summary {
  std::uint64_t samples = 0;
  std::uint64_t complete = 0;  // Samples that reach their thread's first frame.
  std::uint64_t cut = 0;       // Samples that were too deep.
  std::uint64_t dropped = 0;
  std::uint64_t samplers_started = 0;
  std::uint64_t samplers_failed = 0;
  std::chrono::nanoseconds sampled_time{0};
  std::chrono::nanoseconds cpu_time{0};                                       // Sampled or not.
  std::unordered_map<Profile::Location, std::chrono::nanoseconds> own_times;  // By innermost frame.
};

void print(const Summary& summary, Profile& profile);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_SUMMARY_H_
