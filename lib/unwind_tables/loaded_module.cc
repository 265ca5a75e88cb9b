#include "lib/unwind_tables/loaded_module.h"

#include <link.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "lib/process/locks.h"
#include "sigwalk/internal/modules/locate.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/modules/module_path.h"
#include "sigwalk/internal/tables/trace_text.h"
#include "sigwalk/memory.h"

namespace sigwalk::internal {
namespace {

using VisitModule = Callback<bool(const LoadedModule&, LoaderChanges)>;

int visit_under_lock(dl_phdr_info* info, std::size_t, void* visit) {
  LoadedModule loaded{{}, address_of(info->dlpi_name)};
  if (!read_layout({address_of(info->dlpi_phdr), info->dlpi_phnum, info->dlpi_addr}, loaded.module))
    return 0;
  return (*static_cast<VisitModule*>(visit))(loaded, {{info->dlpi_adds, info->dlpi_subs}}) ? 0 : 1;
}

// A module that another thread makes this miss costs only time: walks then read it on demand.
void visit_without_lock(VisitModule visit) {
  LoadedModule loaded{};
  Module& module = loaded.module;
  bool go_on = !describe_program(module) || visit(loaded, {});
  go_on = go_on && (!describe_vdso(module) || visit(loaded, {}));
  for_each_loader_entry([&](Address at, const LoaderEntry& entry) {
    // The fallback probe could lose a race with the library's unloading.
    if (current_probe() != Probe::process_vm_readv && !was_loaded_at_start(at)) return;
    loaded.name = entry.name;
    if (go_on && read_listed_layout(at, 0, module) && !module.is_program && !is_vdso(module) &&
        settle_life(at, module)) {
      go_on = visit(loaded, {});
    }
  });
}

}  // namespace

// glibc leaves the loader's lock held in a child if another thread had it at the fork.
void for_each_loaded_module(VisitModule visit) {
  if (may_have_inherited_locks()) return visit_without_lock(visit);
  dl_iterate_phdr(visit_under_lock, &visit);
}

std::string LoadedModule::build_id() const { return BuildIdText(module.build_id).text; }

std::string LoadedModule::identity() const {
  std::string identity = build_id();
  // Linkers put .eh_frame next to its header. The program itself is never unloaded.
  if (identity.empty() && !module.is_program) {
    ModuleBytes bytes(module);
    std::uint64_t hash = 0;
    std::uint32_t word = 0;
    for (Address at = module.segment.low; module.segment.contains(at, sizeof word);
         at += sizeof word) {
      if (bytes.read(at, word)) hash = scramble(hash) + word;
    }
    identity = std::to_string(hash);
  }
  identity += ' ';
  for_each_character(name, [&](char c) { identity += c; });
  return identity;
}

std::string LoadedModule::path() const {
  ModulePath found;
  const char* const given = found.of(module, name);
  std::array<char, PATH_MAX> resolved;
  return *given == '/' && realpath(given, resolved.data()) != nullptr ? resolved.data() : given;
}

}  // namespace sigwalk::internal
