// Starts the watcher when the program loads a library, since that may make threads unseen.

#ifndef SIGWALK_TOOLS_AGENT_LIBRARY_HOOKS_H_
#define SIGWALK_TOOLS_AGENT_LIBRARY_HOOKS_H_

namespace sigwalk::tool {

// The libraries that are loaded by now need no watcher.
void remember_libraries();

// Since then. It takes the loader's lock.
bool has_loaded_libraries();

// False if some loads would go unnoticed, as in a program built for gprof.
bool can_notice_libraries();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_LIBRARY_HOOKS_H_
