// What the agent maps: the mailbox, and the unwinder's caches. A program that is short of address
// space, or locks all of it, gets them back.

#ifndef SIGWALK_TOOLS_AGENT_MEMORY_H_
#define SIGWALK_TOOLS_AGENT_MEMORY_H_

namespace sigwalk::tool {

// Sets agent.mailbox. False if no recorder is listening.
bool attach_mailbox();

bool map_caches();

// Once no thread is in a Visit, and no more can be.
void give_memory_back();

// Whether this is a copy of the process that libc's fork did not make. It makes no system call,
// since such a child may have entered a sandbox that the agent could not vet.
bool is_unknown_copy();
void acknowledge_copy();

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_MEMORY_H_
