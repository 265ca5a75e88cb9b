// The ways to write a profile whose locations are named. Each returns the whole output.

#ifndef SIGWALK_LIB_PROFILE_FORMATS_H_
#define SIGWALK_LIB_PROFILE_FORMATS_H_

#include <optional>
#include <string>

#include "lib/profile/data.h"

namespace sigwalk::internal::profile {

// Empty if the message is over protobuf's limit of 2 GiB, or zlib has no memory.
std::optional<std::string> to_pprof(const Data& profile);
std::string to_folded(const Data& profile);
std::string to_flame_graph(const Data& profile);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_FORMATS_H_
