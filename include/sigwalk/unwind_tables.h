// Reads ahead the rules that `exact` reads on demand, for programs that would rather pay at start
// than in their first walks. Needs the compiled library.
//
//   sigwalk::UnwindTables tables;
//   tables.refresh();  // At start-up, and after dlclose.
//
//   void on_signal(int, siginfo_t*, void* context) {
//     void* pcs[64];
//     sigwalk::Trace trace = sigwalk::unwind(tables, *static_cast<ucontext_t*>(context), pcs, 64);
//   }
//
// The walks are those of exact.h, but they trust the tables: a library that takes an unloaded one's
// place may get wrong frames until the next refresh(). What the tables lack is read on demand.

#ifndef SIGWALK_UNWIND_TABLES_H_
#define SIGWALK_UNWIND_TABLES_H_

#include <ucontext.h>

#include <atomic>
#include <cstddef>
#include <string>
#include <system_error>
#include <vector>

#include "sigwalk/internal/config.h"
#include "sigwalk/internal/tables/refresh.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/internal/walk/by_rules.h"
#include "sigwalk/types.h"
#include "sigwalk/unwind.h"
#include "sigwalk/version.h"

namespace sigwalk {

// What refresh() made of one module.
struct ModuleReport {
  std::string path;
  std::size_t functions = 0;    // That have rules.
  std::size_t unsupported = 0;  // Of those, the ones that lack a rule for some instruction.
  std::size_t damaged = 0;      // Records that could not be read.
  std::size_t table_bytes = 0;
};

struct RefreshReport {
  std::error_code error;            // If set, the tables are as they were.
  std::vector<ModuleReport> added;  // Only what was not known before.
  std::size_t removed = 0;
};

class UnwindTables {
 public:
  // Empty. A global one is ready before any code runs.
  SIGWALK_INTERNAL_HIDDEN constexpr UnwindTables() noexcept = default;
  UnwindTables(const UnwindTables&) = delete;
  UnwindTables& operator=(const UnwindTables&) = delete;

  // Walks that race with the destructor of a global, at exit, are safe.
  SIGWALK_INTERNAL_EXPORT ~UnwindTables();

  // Reads the modules that were loaded since the last call, and drops those that
  // are gone. Not for signal handlers. Any thread may call it at any time, while
  // others walk, load and unload; but not from a dl_iterate_phdr callback.
  SIGWALK_INTERNAL_HIDDEN RefreshReport refresh() noexcept {
    SIGWALK_INTERNAL_REQUIRE_ABI();
    // Built here, with the caller's own kind of string and vector.
    RefreshReport report;
    const auto add = [&](const internal::AddedModule& module) {
      report.added.push_back(
          {module.path, module.functions, module.unsupported, module.damaged, module.table_bytes});
    };
    report.error = internal::refresh_tables(*this, add, &report.removed);
    if (report.error) report = {report.error, {}, 0};
    return report;
  }

 private:
  friend internal::TablesAccess;

  // A TableSet. The first refresh() releases it to walks on any thread, handlers
  // included. Untyped: a member of a hidden type would hide this class.
  std::atomic<void*> set_{nullptr};
};

namespace internal {

struct TablesAccess {
  template <class Tables>
  [[gnu::always_inline]] static auto& set_of(Tables& tables) noexcept {
    return tables.set_;
  }
};

SIGWALK_INTERNAL_HIDDEN inline TableSet& table_set_of(const UnwindTables& tables) noexcept {
  void* const set = TablesAccess::set_of(tables).load(std::memory_order_acquire);
  return set != nullptr ? *static_cast<TableSet*>(set) : *no_tables.get();
}

}  // namespace internal

#pragma GCC visibility push(hidden)
inline namespace SIGWALK_INTERNAL_TLS_KIND {

[[gnu::always_inline]] inline Trace unwind(const UnwindTables& tables, void** pcs,
                                           std::size_t capacity, Options options = {}) noexcept {
  return internal::walk_by_rules(internal::table_set_of(tables), options,
                                 internal::BufferSink(pcs, capacity));
}

inline Trace unwind(const UnwindTables& tables, const Registers& registers, void** pcs,
                    std::size_t capacity, Options options = {}) noexcept {
  return internal::walk_by_rules(internal::table_set_of(tables), options,
                                 internal::BufferSink(pcs, capacity), registers);
}

inline Trace unwind(const UnwindTables& tables, const ucontext_t& context, void** pcs,
                    std::size_t capacity, Options options = {}) noexcept {
  return internal::walk_by_rules(internal::table_set_of(tables), options,
                                 internal::BufferSink(pcs, capacity), context);
}

template <class Visitor, class = internal::IfVisitor<Visitor>>
[[gnu::always_inline]] inline Trace walk(const UnwindTables& tables, Visitor&& visitor,
                                         Options options = {}) noexcept {
  return internal::walk_by_rules(internal::table_set_of(tables), options,
                                 internal::VisitorSink(&visitor));
}

template <class Visitor, class = internal::IfVisitor<Visitor>>
Trace walk(const UnwindTables& tables, const Registers& registers, Visitor&& visitor,
           Options options = {}) noexcept {
  return internal::walk_by_rules(internal::table_set_of(tables), options,
                                 internal::VisitorSink(&visitor), registers);
}

template <class Visitor, class = internal::IfVisitor<Visitor>>
Trace walk(const UnwindTables& tables, const ucontext_t& context, Visitor&& visitor,
           Options options = {}) noexcept {
  return internal::walk_by_rules(internal::table_set_of(tables), options,
                                 internal::VisitorSink(&visitor), context);
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
#pragma GCC visibility pop

}  // namespace sigwalk

#endif  // SIGWALK_UNWIND_TABLES_H_
