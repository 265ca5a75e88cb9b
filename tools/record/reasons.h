// Why a process is not sampled. Each text goes on from its name.

#ifndef SIGWALK_TOOLS_RECORD_REASONS_H_
#define SIGWALK_TOOLS_RECORD_REASONS_H_

#include <sys/types.h>

#include <string>

#include "tools/mailbox.h"

namespace sigwalk::tool {

const char* describe(Reason reason);

// Empty if it has one, or may yet.
std::string why_it_has_no_agent(pid_t pid);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_RECORD_REASONS_H_
