#include "lib/process/locks.h"

#include <pthread.h>
#include <unistd.h>

#include <utility>

#include "lib/process/cancellation.h"
#include "lib/process/life_cycle.h"

namespace sigwalk::internal {
namespace {

Lock state_lock;
Lock tables_lock;
bool fork_holds_tables = false;  // Guarded by tables_lock.

// The process that all this state describes. Storing it releases a child's changes, which are
// made under takeover_lock, to the child's other threads. Handlers do not use it.
std::atomic<pid_t> owning_process{0};
Lock takeover_lock;
bool tables_are_lost = false;

// glibc leaves the loader's lock held in a child that is made during a refresh, so fork waits for
// the refresh. But that may be waiting for the forking thread, so the wait has an end.
void before_fork() {
  if (tables_are_lost || tables_lock.is_mine()) return;
  if (tables_lock.try_lock_until(now() + std::chrono::seconds(5))) fork_holds_tables = true;
}

void after_fork_in_parent() {
  if (tables_lock.is_mine() && std::exchange(fork_holds_tables, false)) tables_lock.unlock();
}

// Every lock begins with this too, since _Fork runs no fork handlers, and the host's own may run
// before ours. If a signal handler forked under the state lock, it is left to the next lock.
void take_over_if_child() {
  if (owning_process.load() == getpid()) return;
  const Uncancellable uncancellable;
  const std::lock_guard only_once(takeover_lock);
  if (owning_process.load() == getpid()) return;
  if (std::exchange(fork_holds_tables, false)) tables_lock.unlock();
  if (!tables_lock.is_free() && !tables_lock.is_mine()) tables_are_lost = true;
  if (state_lock.is_mine()) return;
  state_lock.unlock();
  LifeCycle::take_over_all();
  owning_process.store(getpid());
}

void after_fork_in_child() {
  // The first process of a new pid namespace sees no parent, and may have its parent's id.
  if (getppid() == 0) owning_process.store(0);
  take_over_if_child();
}

void follow_forks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    owning_process.store(getpid());
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  });
  take_over_if_child();
}

}  // namespace

std::unique_lock<Lock> lock_state() {
  follow_forks();
  return std::unique_lock(state_lock);
}

std::unique_lock<Lock> lock_tables() {
  follow_forks();
  return tables_are_lost ? std::unique_lock<Lock>() : std::unique_lock(tables_lock);
}

}  // namespace sigwalk::internal
