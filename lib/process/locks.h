// The library's locks, and what fork does to them. A thread takes them in this order:
//
//   1. The turns of one object: to drain, to sample threads, to pause one. The user's callbacks
//      run under these, and may call back in.
//   2. The tables lock, and under it the loader's own.
//   3. The state lock. Nothing under it waits for another thread or runs the user's callbacks.
//   4. The actions lock, around calls of sigaction.
//
// Our handler takes none. fork takes the second and the fourth. The state lock's holder allocates,
// and an allocator's fork handler may have run before ours, so fork cannot wait for that one: the
// child frees it, and gives up whatever may be half changed.

#ifndef SIGWALK_LIB_PROCESS_LOCKS_H_
#define SIGWALK_LIB_PROCESS_LOCKS_H_

#include <mutex>

#include "lib/os/futex.h"

namespace sigwalk::internal {

// Each result owns nothing if waiting would never end: a handler of the host's has interrupted the
// holder to call exit() or fork(), or the holder was left behind by a fork.

// Guards all unwind tables, which the loader's lock would make take turns anyway.
std::unique_lock<Lock> lock_tables();

// Guards the claims on signals, and the state of every life cycle and run.
std::unique_lock<Lock> lock_state();

std::unique_lock<Lock> lock_actions();

// Whether this process may come from the fork of one with threads, and so locks that are not ours
// may be held for good. Ask with one of the locks above.
bool may_have_inherited_locks();

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_LOCKS_H_
