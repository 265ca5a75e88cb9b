// The library's locks, and what fork does to them. A thread takes them in this order:
//
//   1. The turns of one object: to drain, to sample threads, to pause one. The user's callbacks
//      run under these, and may call back in.
//   2. The tables lock, and under it the loader's own.
//   3. The state lock. Nothing under it waits for another thread or runs the user's callbacks.
//
// Handlers take none. The host's fork handlers may wait for a thread that is calling us, so fork
// does not take the state lock: the child frees it, and gives up what may be half changed.

#ifndef SIGWALK_LIB_PROCESS_LOCKS_H_
#define SIGWALK_LIB_PROCESS_LOCKS_H_

#include <mutex>

#include "lib/os/futex.h"

namespace sigwalk::internal {

// Guards the claims on signals, and the state of every life cycle and run.
std::unique_lock<Lock> lock_state();

// Guards all unwind tables, which the loader's lock would make take turns anyway. The result
// owns nothing in a child that was made during a refresh, since the loader's lock may stay held.
std::unique_lock<Lock> lock_tables();

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_LOCKS_H_
