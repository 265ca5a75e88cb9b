// Tells from a program's imports whether its watcher can wait.

#ifndef SIGWALK_TOOLS_AGENT_IMPORTS_H_
#define SIGWALK_TOOLS_AGENT_IMPORTS_H_

namespace sigwalk::tool {

// True if a loaded module may make a thread that no hook sees, or leave the process unfit
// to start the watcher later. It errs towards true.
bool imports_call_for_watcher();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_IMPORTS_H_
