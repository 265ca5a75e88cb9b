// The recorder's loop, which answers the agents for as long as the command runs.

#ifndef SIGWALK_TOOLS_RECORD_COLLECTOR_H_
#define SIGWALK_TOOLS_RECORD_COLLECTOR_H_

#include <sys/types.h>

#include "sigwalk/profile.h"
#include "tools/record/inbox.h"
#include "tools/record/summary.h"

namespace sigwalk::tool {

// Returns once the inbox is closed, with all samples in the profile.
Summary collect(Inbox& inbox, pid_t command, Profile& profile, bool has_labels);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_COLLECTOR_H_
