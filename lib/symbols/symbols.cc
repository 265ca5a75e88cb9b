#include "sigwalk/symbols.h"

#include "lib/os/text.h"
#include "lib/process/cancellation.h"
#include "lib/symbols/demangle.h"
#include "lib/symbols/module_file.h"
#include "lib/symbols/name_cache.h"
#include "sigwalk/internal/memory/copy_window.h"
#include "sigwalk/internal/modules/module_finder.h"
#include "sigwalk/internal/tables/trace_text.h"
#include "sigwalk/internal/zero_filled.h"

namespace sigwalk {
namespace internal {
namespace {

ZeroFilled<NameCache> found_names;

// The executable or shared object that has code or data at `address`.
[[gnu::noinline]] bool find_loaded_module(Address address, Module& module) noexcept {
  const auto has_address = [&]() noexcept { return module.extent.contains(address); };
  if (ModuleFinder().find(address, ModuleFinder::Effort::all, module)) return module.record == 0;
  const Address entry = locate_library(address, module);
  if (entry != 0 && has_address()) return settle_life(entry, module);
  return describe_program(module) && has_address();
}

void read_name_from_file(const Module& module, Address address, Text& name) {
  CopyWindow window;
  const CopyWindow::Buffer buffer = window.buffer();
  const Room room{static_cast<char*>(buffer.data), buffer.size};
  const std::optional<std::string_view> symbol = symbol_in_file_of(module, address, room);
  // FRESH: the file is of this module only if the module is still there afterwards.
  if (!symbol || !is_still_there(module)) return;
  const std::size_t half = room.size / 2;
  if (symbol->size() == half) {
    name.text(*symbol);  // It has been cut, and its start might pass for a whole name.
    return;
  }
  Text whole(room.data + half, half);
  demangle(*symbol, whole);
  name.text(whole.view());
  if (module.life != Module::Life::anonymous && !whole.is_full())
    found_names->insert(address + module.alias, whole.view());
}

[[gnu::noinline]] void find_name_by_module(Address address, Text& name) noexcept {
  Module module{};
  if (!find_loaded_module(address, module)) return;
  if (module.life == Module::Life::identified && found_names->find(address + module.alias, name))
    return;
  with_cancellation_put_off([&] { read_name_from_file(module, address, name); });
}

}  // namespace
}  // namespace internal

using namespace internal;

std::size_t symbolize(const void* pc, char* name, std::size_t size) noexcept {
  const Address address = arch::strip_signature(address_of(pc));
  Text text(name, size);
  // Only the names of permanent modules are cached under real addresses, and a larger one could
  // pass for an alias.
  constexpr Range kUnaliased{kPageSize, kLowestAlias};
  if (!kUnaliased.contains(address) || !found_names->find(address, text))
    find_name_by_module(address, text);
  return text.size();
}

std::optional<ModuleInfo> module_at(const void* address, char* path, std::size_t size) noexcept {
  Text text(path, size);
  std::optional<ModuleInfo> info;
  with_cancellation_put_off([&] {
    Module module{};
    if (!find_loaded_module(arch::strip_signature(address_of(address)), module)) return;
    info.emplace().load_bias = module.load_bias;
    Text(info->build_id, sizeof info->build_id).text(BuildIdText(module.build_id).text);
    if (!text.is_full()) path_of(module, text);
    if (!is_still_there(module)) {
      text.clear();
      info.reset();
    }
  });
  return info;
}

}  // namespace sigwalk
