#include "sigwalk/unwind_tables.h"

#include <pthread.h>

#include <chrono>
#include <mutex>
#include <utility>

#include "lib/out_of_memory.h"
#include "lib/uncancellable.h"
#include "lib/unwind_tables/table_store.h"

namespace sigwalk {
namespace {

using internal::TableSet;
using internal::TableStore;

// One for all tables, since the loader's lock would serialise them anyway. fork
// takes it too: glibc's lock stays held in a child that is made during a refresh.
std::timed_mutex stores_mutex;

// Stores are kept for reuse, so that a walk that races with a destructor finds one.
TableStore* unused_stores = nullptr;

// A refresh may be waiting for the loader's lock, whose holder waits for the thread
// that forks. So fork gives up in the end, and its child does without refreshes.
thread_local bool fork_has_mutex = false;
bool mutex_is_lost = false;  // Written only in a new child, which has one thread.

void before_fork() {
  fork_has_mutex = !mutex_is_lost && stores_mutex.try_lock_until(std::chrono::system_clock::now() +
                                                                 std::chrono::seconds(5));
}

void after_fork() {
  if (fork_has_mutex) stores_mutex.unlock();
}

// Not under the mutex, which fork takes while it holds the list of handlers.
void hold_mutex_across_fork() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork(before_fork, after_fork, [] {
      mutex_is_lost = !fork_has_mutex;
      after_fork();
    });
  });
}

TableStore* store_at(void* set) { return static_cast<TableStore*>(static_cast<TableSet*>(set)); }

TableStore* take_store() {
  if (unused_stores == nullptr) return new TableStore;
  return std::exchange(unused_stores, unused_stores->next_unused);
}

}  // namespace

UnwindTables::~UnwindTables() {
  TableStore* const store = store_at(set_.exchange(nullptr));
  if (store == nullptr || mutex_is_lost) return;
  const std::lock_guard lock(stores_mutex);
  store->clear();
  store->next_unused = std::exchange(unused_stores, store);
}

RefreshReport UnwindTables::refresh() noexcept {
  if (mutex_is_lost) return {std::make_error_code(std::errc::resource_deadlock_would_occur), {}, 0};
  const internal::Uncancellable uncancellable;
  hold_mutex_across_fork();
  const std::lock_guard lock(stores_mutex);
  RefreshReport report;
  const std::error_code error = internal::catch_out_of_memory([&] {
    // Loaded once: at exit, a global's destructor may clear it at any time.
    TableStore* store = store_at(set_.load());
    if (store == nullptr) {
      store = take_store();
      set_.store(static_cast<TableSet*>(store));
    }
    report = store->refresh();
  });
  if (error) report.error = error;
  return report;
}

}  // namespace sigwalk
