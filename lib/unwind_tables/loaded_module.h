// Lists the loaded modules, for a refresh.

#ifndef SIGWALK_LIB_UNWIND_TABLES_LOADED_MODULE_H_
#define SIGWALK_LIB_UNWIND_TABLES_LOADED_MODULE_H_

#include <optional>
#include <string>
#include <utility>

#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/modules/module.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// The loader's counts of loads and unloads, if they can be had.
using LoaderChanges = std::optional<std::pair<unsigned long long, unsigned long long>>;

struct LoadedModule {
  Module module;  // Permanent too if the loader's lock keeps it mapped.
  Address name;

  // In hexadecimal.
  [[nodiscard]] std::string build_id() const;

  // Tells the module from another that is later loaded at the same address.
  [[nodiscard]] std::string identity() const;

  // Absolute, and without links, if the module has a file.
  [[nodiscard]] std::string path() const;
};

// Calls `visit`, which must not throw, until it returns false. A module is valid only meanwhile.
void for_each_loaded_module(Callback<bool(const LoadedModule&, LoaderChanges)> visit);

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_UNWIND_TABLES_LOADED_MODULE_H_
