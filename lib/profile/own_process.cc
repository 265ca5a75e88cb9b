#include "lib/profile/own_process.h"

#include <algorithm>
#include <climits>
#include <string>

#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/modules/module_finder.h"
#include "sigwalk/symbols.h"

namespace sigwalk::internal::profile {

std::vector<Profile::Location> OwnProcess::locate(StackView stack) {
  std::vector<Profile::Location> found;
  if (stack.pcs == nullptr) return found;
  found.reserve(stack.depth + 1);
  std::vector<Loaded> modules;  // Each is looked for once a stack.
  for (void* const pc : stack) {
    const Address instruction =
        arch::strip_signature(address_of(pc)) - (found.empty() && stack.was_interrupted ? 0 : 1);
    auto module = std::find_if(modules.begin(), modules.end(), [&](const Loaded& known) {
      return Range{known.code_low, known.code_high}.contains(instruction);
    });
    if (Loaded loaded{}; module == modules.end() && find(instruction, loaded)) {
      module = modules.insert(module, loaded);
    }
    found.push_back(module != modules.end()
                        ? locations_.at(module->mapping_id, instruction - module->load_bias)
                        : locations_.unknown());
  }
  return found;
}

bool OwnProcess::find(Address instruction, Loaded& loaded) {
  Module module{};
  if (!ModuleFinder().find(instruction, ModuleFinder::Effort::all, module) || module.record != 0) {
    return false;
  }
  loaded = {module.code.low, module.code.high, module.load_bias, 0};
  const Address key = module.code.low + module.alias;
  const bool may_cache = module.life != Module::Life::anonymous;
  if (const auto known = mapping_ids_.find(key); may_cache && known != mapping_ids_.end()) {
    loaded.mapping_id = known->second;
    return true;
  }
  std::string path(PATH_MAX, '\0');
  const std::optional<ModuleInfo> info = module_at(pointer_to(instruction), path.data(), PATH_MAX);
  if (!info || (may_cache && !is_still_there(module))) return false;
  // A service is often upgraded while it runs, and that link still leads to its own file.
  loaded.mapping_id = locations_.add_module(path.c_str(), info->build_id,
                                            module.is_program ? "/proc/thread-self/exe" : nullptr);
  if (may_cache) mapping_ids_.emplace(key, loaded.mapping_id);
  return true;
}

}  // namespace sigwalk::internal::profile
