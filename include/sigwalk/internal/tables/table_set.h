// What an UnwindTables shares with its walks, and how old tables get freed.
//
// Invariant PINNED: a Snapshot's modules are freed only after it has been replaced
// and its pins seen to be 0. TableSets and Snapshots themselves are reused but never
// freed, so a late walk may always pin one. Nobody waits: a pin that siglongjmp or
// fork leaves behind keeps that one snapshot for good, and no other.

#ifndef SIGWALK_INTERNAL_TABLES_TABLE_SET_H_
#define SIGWALK_INTERNAL_TABLES_TABLE_SET_H_

#include <atomic>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/rules/rule_cache.h"
#include "sigwalk/internal/tables/module_table.h"
#include "sigwalk/internal/zero_filled.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

struct Snapshot {
  // A walk adds its pin and then loads `current`; refresh() stores `current` and
  // then loads the pins. All four are sequentially consistent, so one of the two
  // sees the other, on another thread or in a handler that interrupts refresh().
  std::atomic<std::size_t> pins{0};
  const ModuleTable* modules = nullptr;  // In order of address.
  std::size_t count = 0;
};

// All zeros is the empty set.
struct TableSet {
  RuleCache cache;
  std::atomic<Snapshot*> current;  // Publishes the snapshot's modules.
};

// For walks by `exact`, and for an UnwindTables that has not been refreshed. It only ever has a
// cache.
inline ZeroFilled<TableSet> no_tables;

// Keeps the current tables alive. Lock-free: only a refresh() can make it retry.
class Pin {
 public:
  explicit Pin(TableSet& set) noexcept : set_(set) {
    while ((snapshot_ = set.current.load()) != nullptr) {
      snapshot_->pins.fetch_add(1);
      if (set.current.load() == snapshot_) break;
      snapshot_->pins.fetch_sub(1);
    }
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin() {
    if (snapshot_ != nullptr) snapshot_->pins.fetch_sub(1);
  }

  [[nodiscard]] const ModuleTable* module_at(Address address) const noexcept {
    if (snapshot_ == nullptr) return nullptr;
    for (std::size_t low = 0, high = snapshot_->count; low < high;) {
      const std::size_t middle = low + (high - low) / 2;
      const ModuleTable& module = snapshot_->modules[middle];
      if (module.extent.contains(address)) return &module;
      if (address < module.extent.low) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return nullptr;
  }

  // refresh() replaces the snapshot and then clears the cache. Either that clears
  // this entry, or this sees the new snapshot and takes the entry back.
  void remember(Address key, ShortRule rule) const noexcept {
    set_.cache.insert(key, rule.bits);
    if (set_.current.load() != snapshot_) set_.cache.erase(key);
  }

 private:
  TableSet& set_;
  Snapshot* snapshot_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_TABLES_TABLE_SET_H_
