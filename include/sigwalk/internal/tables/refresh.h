// How UnwindTables::refresh() calls the compiled library. Only plain values cross, so the two may
// be built with different settings of the standard library, such as _GLIBCXX_USE_CXX11_ABI.

#ifndef SIGWALK_INTERNAL_TABLES_REFRESH_H_
#define SIGWALK_INTERNAL_TABLES_REFRESH_H_

#include <cstddef>
#include <system_error>

#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/tables/table_set.h"

namespace sigwalk {

class UnwindTables;

namespace internal {

struct TablesAccess;

struct AddedModule {
  const char* path;
  std::size_t functions;
  std::size_t unsupported;
  std::size_t damaged;
  std::size_t table_bytes;
};

// The library writes the tables, and walks that are compiled from these headers read them. This
// type puts a fingerprint of their layout into the function's name, so that the two link only if
// they agree. It also puts in std::error_code, whose name differs between libstdc++ and libc++.
template <class ErrorCode, std::size_t Fingerprint>
struct TableLayout {};

template <class... Numbers>
constexpr std::size_t fingerprint(Numbers... numbers) noexcept {
  std::size_t sum = 0;
  ((sum = sum * 1'000'003 + static_cast<std::size_t>(numbers)), ...);
  return sum % 1'000'000'007;
}

inline constexpr std::size_t kTableFingerprint = fingerprint(
    sizeof(TableSet), sizeof(Snapshot), sizeof(ModuleTable), sizeof(Row), sizeof(ShortRule),
    sizeof(AddedModule), kPageSize, offsetof(Snapshot, modules), offsetof(Snapshot, count),
    offsetof(ModuleTable, load_bias), offsetof(ModuleTable, path), offsetof(ModuleTable, build_id),
    offsetof(RuleTable, first_rows), offsetof(RuleTable, rows), offsetof(RuleTable, rules),
    offsetof(Row, rule), ShortRule::kNone, ShortRule::kRoot, ShortRule::kSignal, ShortRule::kLong,
    ShortRule::after_call(48).bits, ShortRule::packed(true, 64, 24, 40).bits);
using SharedLayout = TableLayout<std::error_code, kTableFingerprint>;

// `on_added` may run under the loader's lock, and runs before anything changes. If it throws
// std::bad_alloc, the tables stay as they were.
SIGWALK_INTERNAL_EXPORT std::error_code refresh_tables(UnwindTables& tables,
                                                       Callback<void(const AddedModule&)> on_added,
                                                       std::size_t* removed = nullptr,
                                                       SharedLayout layout = {}) noexcept;

}  // namespace internal
}  // namespace sigwalk

#endif  // SIGWALK_INTERNAL_TABLES_REFRESH_H_
