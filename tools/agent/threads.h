// Prepares each thread for its samples.
//
// A thread may be running on a stack that has no room for a signal: a goroutine's, a coroutine's,
// or the end of its own. So signals are taken on an alternate stack. A thread has only one. If the
// program sets it, that is used; otherwise the agent sets one, and hides it.

#ifndef SIGWALK_TOOLS_AGENT_THREADS_H_
#define SIGWALK_TOOLS_AGENT_THREADS_H_

#include <cstddef>

namespace sigwalk::tool {

// In a Visit.
void adopt_first_thread();

// In the child of a fork.
void forget_other_threads();

// False in a thread that did not come through pthread_create. The recorder finds those by itself.
bool will_see_thread_end();

bool is_on_programs_alternate_stack();

// The bytes left below the caller, or 0 unless it is on the program's alternate stack or on ours.
std::size_t room_on_alternate_stack();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_THREADS_H_
