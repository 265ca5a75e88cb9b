#include "lib/process/locks.h"

#include <pthread.h>
#include <unistd.h>

#include <utility>

#include "lib/process/cancellation.h"
#include "lib/process/life_cycle.h"

// From glibc 2.32 on.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)
extern "C" [[gnu::weak]] char __libc_single_threaded;

namespace sigwalk::internal {
namespace {

// A lock that fork waits for. Its holder may in turn be waiting for the forking thread, so the
// wait has an end.
struct ForkLock {
  void take_for_fork() {
    if (is_lost || lock.is_mine()) return;
    if (lock.try_lock_until(now() + std::chrono::seconds(5))) is_held_for_fork = true;
  }
  void release_in_parent() {
    if (lock.is_mine() && std::exchange(is_held_for_fork, false)) lock.unlock();
  }
  void release_in_child() {
    if (std::exchange(is_held_for_fork, false)) lock.unlock();
    if (!lock.is_free() && !lock.is_mine()) is_lost = true;
  }
  std::unique_lock<Lock> take() {
    return is_lost || lock.is_mine() ? std::unique_lock<Lock>() : std::unique_lock(lock);
  }

  Lock lock;
  bool is_held_for_fork = false;  // Guarded by `lock`.
  bool is_lost = false;
};

// A child that is made during a refresh would find its tables half changed.
ForkLock tables_lock;
Lock state_lock;
// The kernel copies the signal actions before it copies memory, so a child that is made while they
// change could not tell which it has.
ForkLock actions_lock;

// The process that all this state describes. Storing it releases a child's changes, which are
// made under takeover_lock, to the child's other threads. Handlers do not use it.
std::atomic<pid_t> owning_process{0};
Lock takeover_lock;
// This process, unless it may have inherited a lock from a thread that is gone. Set before any lock
// is taken, and in a child before it has a second thread.
pid_t sound_process = 0;
// Relaxed: it is true only where no other thread can store to it.
std::atomic<bool> child_will_be_sound{false};

void before_fork() {
  const bool is_alone = &__libc_single_threaded != nullptr && __libc_single_threaded != 0;
  child_will_be_sound.store(is_alone && !may_have_inherited_locks(), std::memory_order_relaxed);
  tables_lock.take_for_fork();
  actions_lock.take_for_fork();
}

void after_fork_in_parent() {
  actions_lock.release_in_parent();
  tables_lock.release_in_parent();
}

// Every lock begins with this too, since _Fork runs no fork handlers, and others may run before
// ours. If a signal handler forked under the state lock, most is left to the next lock.
void take_over_if_child() {
  if (owning_process.load() == getpid()) return;
  const Uncancellable uncancellable;
  const std::lock_guard only_once(takeover_lock);
  if (owning_process.load() == getpid()) return;
  actions_lock.release_in_child();
  tables_lock.release_in_child();
  if (state_lock.is_mine()) return;
  state_lock.unlock();
  LifeCycle::take_over_all();
  owning_process.store(getpid());
}

void after_fork_in_child() {
  // The first process of a new pid namespace sees no parent, and may have its parent's id.
  if (getppid() == 0) owning_process.store(0);
  sound_process = child_will_be_sound.load(std::memory_order_relaxed) ? getpid() : 0;
  take_over_if_child();
}

// The handlers that are registered first prepare last. So this runs at load time too, and then
// none of the host's own fork handlers finds our locks taken.
[[gnu::constructor(101)]] void follow_forks() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    sound_process = getpid();
    owning_process.store(sound_process);
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
  });
  take_over_if_child();
}

}  // namespace

std::unique_lock<Lock> lock_tables() {
  follow_forks();
  return tables_lock.take();
}

std::unique_lock<Lock> lock_state() {
  follow_forks();
  return state_lock.is_mine() ? std::unique_lock<Lock>() : std::unique_lock(state_lock);
}

std::unique_lock<Lock> lock_actions() { return actions_lock.take(); }

bool may_have_inherited_locks() { return getpid() != sound_process; }

}  // namespace sigwalk::internal
