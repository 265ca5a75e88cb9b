// Finds the modules of one walk, at the least cost that FRESH allows.

#ifndef SIGWALK_INTERNAL_MODULES_MODULE_FINDER_H_
#define SIGWALK_INTERNAL_MODULES_MODULE_FINDER_H_

#include <atomic>
#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/known_modules.h"
#include "sigwalk/internal/modules/locate.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/modules/registered_code.h"
#include "sigwalk/internal/words.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class ModuleFinder {
 public:
  // How far to go for a module that no walk has met.
  enum class Effort {
    none,
    little,  // For an address that is likely not to be code: no more than is quick if it is not.
    all,
  };

  // Not defaulted, which would fill the array.
  ModuleFinder() noexcept {}  // NOLINT(modernize-use-equals-default)

  // The module that has code at `pc` now.
  [[gnu::noinline]] bool find(Address pc, Effort effort, Module& module) noexcept {
    if (find_registered_code(pc, module)) return true;
    const std::size_t index = known_modules->find(pc, module);
    if (index != KnownModules::kNotFound) {
      if (!confirm(index, module, pc)) {
        known_modules->remove(index);
      } else if (module.code.contains(pc) || effort != Effort::all) {
        return module.code.contains(pc);
      }
    }
    if (effort == Effort::none || (effort == Effort::little && !loader_answers_quickly())) {
      return false;
    }
    const Address entry = locate_library(pc, module);
    if (entry != 0 && module.extent.contains(pc)) {
      if (!settle_life(entry, module)) return false;
    } else if (effort == Effort::little || !describe_unlisted(pc, module)) {
      return false;
    }
    known_modules->add(module);
    return module.code.contains(pc);
  }

  // Makes a little effort enough for all the modules that are loaded now. That may take a system
  // call for each, so with a little effort it is done only the first time.
  [[gnu::noinline]] void meet_all(Effort effort) noexcept {
    if (loader_answers_quickly() ||
        (effort != Effort::all && have_met_all.load(std::memory_order_relaxed)))
      return;
    Unset<Module> room;
    Module& module = room.value;
    if (describe_program(module)) known_modules->add(module);
    for_each_loader_entry([&](Address at, const LoaderEntry& entry) noexcept {
      const std::size_t index = known_modules->find(entry.dynamic, module);
      if (index != KnownModules::kNotFound && confirm(index, module, entry.dynamic)) return;
      if (read_listed_layout(at, 0, module) && settle_life(at, module)) known_modules->add(module);
    });
    have_met_all.store(true, std::memory_order_relaxed);
  }

 private:
  static constexpr std::size_t kRemembered = 4;

  // It only saves work, so it orders nothing, for threads or for handlers.
  static inline std::atomic<bool> have_met_all{false};

  // A module with a frame on the stack is not unloaded, so one check will do for a walk.
  bool confirm(std::size_t index, const Module& module, Address pc) noexcept {
    if (module.life == Module::Life::permanent) return true;
    for (std::size_t i = 0; i < lesser(confirmed_, kRemembered); ++i) {
      // NOLINTNEXTLINE(*.UndefinedBinaryOperatorResult): so many are set.
      if (aliases_[i] == module.alias) return true;
    }
    // The place comes first. Otherwise an old witness might lie in a neighbour of the module that
    // is there now, and the fallback probe could lose a race with that one's unloading.
    const auto check = [&]() noexcept { return is_in_place(module, pc) && is_still_there(module); };
    if (!known_modules->was_just_there(index, module, check)) return false;
    aliases_[confirmed_++ % kRemembered] = module.alias;
    return true;
  }

  std::size_t confirmed_ = 0;
  Address aliases_[kRemembered];
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_MODULE_FINDER_H_
