// Has each of the program's threads sampled from its first instruction.

#ifndef SIGWALK_TOOLS_AGENT_THREAD_HOOKS_H_
#define SIGWALK_TOOLS_AGENT_THREAD_HOOKS_H_

namespace sigwalk::tool {

// True if another module wraps pthread_create. Its wrapper may pass ours by, or call it under
// a lock that making the watcher would take again.
bool has_other_thread_hook();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_THREAD_HOOKS_H_
