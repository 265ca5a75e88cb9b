// Names generated code from /tmp/perf-PID.map, whose lines are: START SIZE NAME

#ifndef SIGWALK_TOOLS_RECORD_PERF_MAP_H_
#define SIGWALK_TOOLS_RECORD_PERF_MAP_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace sigwalk::tool {

// Where lines overlap, the last wins. Bad lines are skipped. So is a file that is a link, another
// user's, or older than `since`, which an earlier process with that id has left.
std::map<std::uintptr_t, std::string> names_in_perf_map(
    pid_t pid, std::set<std::uintptr_t> addresses, std::chrono::system_clock::time_point since);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_PERF_MAP_H_
