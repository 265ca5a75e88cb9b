// Owns the tables behind one UnwindTables, and keeps them up with the loader.

#ifndef SIGWALK_LIB_UNWIND_TABLES_TABLE_STORE_H_
#define SIGWALK_LIB_UNWIND_TABLES_TABLE_STORE_H_

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "lib/unwind_tables/loaded_module.h"
#include "lib/unwind_tables/table_builder.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/unwind_tables.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// The caller serialises all calls. Walks need no such care.
class TableStore : public TableSet {
 public:
  TableStore() : TableSet() {}

  std::error_code refresh(Callback<void(const AddedModule&)> on_added, std::size_t* removed);

  // Leaves it as new, but for tables that a walk still has pinned.
  void clear() noexcept;

  TableStore* next_unused = nullptr;

 private:
  struct Parsed {
    Range extent;
    Address load_bias;
    std::string identity;
    std::string path;
    std::string build_id;
    PackedRules packed;
  };
  using Modules = std::vector<std::shared_ptr<const Parsed>>;  // In order of address.

  struct Version {
    Snapshot snapshot;
    Modules modules;
    std::vector<ModuleTable> tables;
  };

  struct Survey {
    Callback<void(const AddedModule&)> on_added;
    LoaderChanges changes{};
    Modules modules{};
    std::size_t added = 0;
  };

  void survey(const LoadedModule& loaded, Survey& survey) const;
  void publish(Modules modules);
  void free_unpinned() noexcept;

  std::list<Version> versions_;  // Never shrinks: see PINNED.
  Version* latest_ = nullptr;
  LoaderChanges changes_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_TABLE_STORE_H_
