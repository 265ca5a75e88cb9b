// Keeps the sampling signal open in programs that block all signals.

#ifndef SIGWALK_TOOLS_AGENT_MASK_HOOKS_H_
#define SIGWALK_TOOLS_AGENT_MASK_HOOKS_H_

#include <csignal>

namespace sigwalk::tool {

// Sets the calling thread's mask exactly, past the hooks. Returns the mask before.
sigset_t exchange_signal_mask(const sigset_t& mask);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_MASK_HOOKS_H_
