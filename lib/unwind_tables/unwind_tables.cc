#include "sigwalk/unwind_tables.h"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "lib/out_of_memory.h"
#include "lib/unwind_tables/table_store.h"

namespace sigwalk {
namespace {

using internal::TableSet;
using internal::TableStore;

// One for all tables, since the loader's lock would serialise them anyway. fork
// takes it too: glibc's lock stays held in a child that is made during a refresh.
std::mutex stores_mutex;

// Stores are kept for reuse, so that a walk that races with a destructor finds one.
TableStore* unused_stores = nullptr;

// Not under the mutex, which fork takes while it holds the list of handlers.
void hold_mutex_across_fork() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    const auto unlock = [] { stores_mutex.unlock(); };
    pthread_atfork([] { stores_mutex.lock(); }, unlock, unlock);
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
  if (store == nullptr) return;
  const std::lock_guard lock(stores_mutex);
  store->clear();
  store->next_unused = std::exchange(unused_stores, store);
}

RefreshReport UnwindTables::refresh() noexcept {
  hold_mutex_across_fork();
  const std::lock_guard lock(stores_mutex);
  RefreshReport report;
  const std::error_code error = internal::catch_out_of_memory([&] {
    if (set_.load() == nullptr) set_.store(static_cast<TableSet*>(take_store()));
    report = store_at(set_.load())->refresh();
  });
  if (error) report.error = error;
  return report;
}

}  // namespace sigwalk
