// The library that `sigwalk record` preloads. It keeps a Sampler running in every
// process and thread, and prints nothing: the streams are the program's.
//
// A second thread would make the program's system calls and locks dearer. So the Sampler's
// watcher starts only once the program makes a thread or loads a library itself, unless it
// could do so unseen.

#ifndef SIGWALK_TOOLS_AGENT_AGENT_H_
#define SIGWALK_TOOLS_AGENT_AGENT_H_

namespace sigwalk::tool {

// All may be called before the agent's constructor has run, and leave errno alone.

// Async-signal-safe.
bool is_sampling();

void sample_this_thread();

void start_watcher();
bool has_watcher();

// True inside start_watcher(), whose calls are not the program's.
bool is_starting_watcher();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_AGENT_H_
