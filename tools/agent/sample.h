// What the agent does when a sampling signal comes.

#ifndef SIGWALK_TOOLS_AGENT_SAMPLE_H_
#define SIGWALK_TOOLS_AGENT_SAMPLE_H_

#include <ucontext.h>

#include "tools/mailbox.h"

namespace sigwalk::tool {

// The loader has no name for the program itself. Call this before the first sample.
void remember_program();
bool program_needs_libraries();

// In a Visit. Has signals sent to the calling thread, whose samples weigh its CPU time from now on.
void sample_this_thread(Subject announcement);

// For a thread that has had the signal blocked, whose next sample would get all that time.
void discard_next_sample();

// In the handler's Visit.
void take_sample(const ucontext_t& context);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_SAMPLE_H_
