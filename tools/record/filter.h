// Judges a seccomp filter that a program is about to set.

#ifndef SIGWALK_TOOLS_RECORD_FILTER_H_
#define SIGWALK_TOOLS_RECORD_FILTER_H_

#include <string_view>

namespace sigwalk::tool {

// Whether the agent is sure to survive it. `instructions` is an array of sock_filter.
bool filter_spares_agent(std::string_view instructions);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_FILTER_H_
