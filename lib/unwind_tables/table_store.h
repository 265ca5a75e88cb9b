// Owns the tables behind one UnwindTables, and keeps them up with the loader.

#ifndef SIGWALK_LIB_UNWIND_TABLES_TABLE_STORE_H_
#define SIGWALK_LIB_UNWIND_TABLES_TABLE_STORE_H_

#include <link.h>

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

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
  struct Module {
    Range extent;
    Address load_bias;
    std::string identity;
    std::string path;
    std::string build_id;
    PackedRules packed;
  };
  using Modules = std::vector<std::shared_ptr<const Module>>;  // In order of address.

  struct Version {
    Snapshot snapshot;
    Modules modules;
    std::vector<ModuleTable> tables;
  };

  // The loader's counts of loads and unloads.
  using Changes = std::pair<unsigned long long, unsigned long long>;

  struct Survey {
    Callback<void(const AddedModule&)> on_added;
    std::optional<Changes> changes{};
    Modules modules{};
    std::size_t added = 0;
  };

  // False if nothing has changed.
  bool survey(const dl_phdr_info& info, Survey& survey) const;
  void publish(Modules modules);
  void free_unpinned() noexcept;

  std::list<Version> versions_;  // Never shrinks: see PINNED.
  Version* latest_ = nullptr;
  std::optional<Changes> changes_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_TABLE_STORE_H_
