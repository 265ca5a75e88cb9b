// Source lines and inlined calls, from DWARF.

#ifndef SIGWALK_LIB_PROFILE_DEBUG_INFO_H_
#define SIGWALK_LIB_PROFILE_DEBUG_INFO_H_

#include <cstdint>
#include <map>
#include <vector>

#include <elfutils/libdw.h>

#include "lib/profile/location.h"

namespace sigwalk::internal::profile {

// It keeps indices of its own: libdw's lookups need .debug_aranges, which Clang
// omits, and search a whole unit for each address.
class DebugInfo {
 public:
  explicit DebugInfo(Dwarf* dwarf);  // Which may be null.

  // Innermost first, and at least one. They have only a system_name, which is empty if unknown.
  std::vector<SourceLine> lines_at(std::uint64_t address);

 private:
  class RangeIndex {
   public:
    void add(Dwarf_Die entry);
    Dwarf_Die* find(std::uint64_t address);

   private:
    struct Range {
      std::uint64_t high;
      Dwarf_Die entry;
    };
    std::map<std::uint64_t, Range> by_low_;
  };

  RangeIndex& functions_of(Dwarf_Die& unit);

  RangeIndex units_;
  std::map<Dwarf_Off, RangeIndex> functions_by_unit_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DEBUG_INFO_H_
