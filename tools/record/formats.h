// The ways to write a profile. Each returns the whole output.

#ifndef SIGWALK_TOOLS_RECORD_FORMATS_H_
#define SIGWALK_TOOLS_RECORD_FORMATS_H_

#include <string>

#include "tools/record/profile.h"

namespace sigwalk::tool {

std::string to_pprof(const Profile& profile);
std::string to_folded(const Profile& profile);
std::string to_flame_graph(const Profile& profile);
std::string to_summary(const Profile& profile);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_FORMATS_H_
