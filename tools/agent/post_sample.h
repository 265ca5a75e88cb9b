// The agent's half of the mailbox.

#ifndef SIGWALK_TOOLS_AGENT_POST_SAMPLE_H_
#define SIGWALK_TOOLS_AGENT_POST_SAMPLE_H_

#include "sigwalk/sampler.h"
#include "tools/mailbox.h"

namespace sigwalk::tool {

// The loader has no name for the program itself. Call this before post_sample().
void remember_program();

// Copies `sample` to an empty slot, or counts it as dropped. Async-signal-safe.
void post_sample(Mailbox& mailbox, const Sample& sample);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_POST_SAMPLE_H_
