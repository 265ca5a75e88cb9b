#include "sigwalk/unwind_tables.h"

#include <utility>

#include "lib/errors.h"
#include "lib/process/cancellation.h"
#include "lib/process/locks.h"
#include "lib/unwind_tables/empty_tables.h"
#include "lib/unwind_tables/table_store.h"

namespace sigwalk {
namespace {

using internal::TableSet;
using internal::TableStore;

// Stores are kept for reuse, so that a walk that races with a destructor finds one. Guarded by
// the tables lock.
TableStore* unused_stores = nullptr;

TableStore* store_at(void* set) { return static_cast<TableStore*>(static_cast<TableSet*>(set)); }

TableStore* take_store() {
  if (unused_stores == nullptr) return new TableStore;
  return std::exchange(unused_stores, unused_stores->next_unused);
}

union ImmortalTables {
  constexpr ImmortalTables() : tables() {}
  ~ImmortalTables() {}  // NOLINT(modernize-use-equals-default)
  UnwindTables tables;
} const empty;

}  // namespace

const UnwindTables& internal::empty_tables() { return empty.tables; }

UnwindTables::~UnwindTables() {
  TableStore* const store = store_at(set_.exchange(nullptr));
  if (store == nullptr) return;
  const auto lock = internal::lock_tables();
  if (!lock) return;
  store->clear();
  store->next_unused = std::exchange(unused_stores, store);
}

std::error_code internal::refresh_tables(UnwindTables& tables,
                                         Callback<void(const AddedModule&)> on_added,
                                         std::size_t* removed, SharedLayout) noexcept {
  const Uncancellable uncancellable;
  const auto lock = lock_tables();
  if (!lock) return std::make_error_code(std::errc::resource_deadlock_would_occur);
  return attempt([&] {
    // Loaded once: at exit, a global's destructor may clear it at any time.
    std::atomic<void*>& set = TablesAccess::set_of(tables);
    TableStore* store = store_at(set.load());
    if (store == nullptr) {
      store = take_store();
      set.store(static_cast<TableSet*>(store));
    }
    return store->refresh(on_added, removed);
  });
}

}  // namespace sigwalk
