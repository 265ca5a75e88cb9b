// Which modules are known to have been loaded at start, and so can never be unloaded.
//
// The loader does not say, but dlopen adds to the end of its list. So all entries up to the
// loader's own are from the start. They include all that the program names itself. Some later ones
// are too, but nothing proves it: a library from dlopen may have the very name that another needs.

#ifndef SIGWALK_INTERNAL_MODULES_LOADED_AT_START_H_
#define SIGWALK_INTERNAL_MODULES_LOADED_AT_START_H_

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/modules/loader_list.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

[[gnu::noinline]] inline bool was_loaded_at_start(Address entry) noexcept {
  constexpr int kMaxEntries = 1 << 14;
  SIGWALK_INTERNAL_UNFILLED LoaderList list;
  // A static program has no loader, until dlopen brings one.
  if (!read_loader_list(find_loader_list(), list) || list.loader_bias == 0) return false;
  bool has_passed_entry = false;
  LoaderEntry listed{0, 0, 0, list.first, 0};
  for (int i = 0; i < kMaxEntries; ++i) {
    has_passed_entry = has_passed_entry || listed.next == entry;
    if (!copy_exactly(listed.next, &listed, sizeof listed)) break;
    if (listed.load_bias == list.loader_bias) return has_passed_entry;
  }
  return false;
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MODULES_LOADED_AT_START_H_
