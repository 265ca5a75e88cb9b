// Watches the program restrict itself, by a sandbox or a limit, and makes way before that bites.

#ifndef SIGWALK_TOOLS_AGENT_RESTRICTIONS_H_
#define SIGWALK_TOOLS_AGENT_RESTRICTIONS_H_

#include "tools/mailbox.h"

namespace sigwalk::tool {

// Heeds those that the program has inherited.
Reason obstacle_in_restrictions();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_RESTRICTIONS_H_
