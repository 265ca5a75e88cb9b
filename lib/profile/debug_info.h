// Source lines and inlined calls, from DWARF.

#ifndef SIGWALK_LIB_PROFILE_DEBUG_INFO_H_
#define SIGWALK_LIB_PROFILE_DEBUG_INFO_H_

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include <elfutils/libdw.h>

#include "lib/profile/dwarf_view.h"
#include "lib/profile/elf_file.h"
#include "lib/profile/line_table.h"
#include "lib/profile/location.h"
#include "lib/profile/split_files.h"
#include "lib/profile/split_unit.h"

namespace sigwalk::internal::profile {

// It keeps indices of its own: libdw's lookups need .debug_aranges, which Clang
// omits, and search a whole unit for each address.
class DebugInfo {
 public:
  explicit DebugInfo(ElfFile& module);  // Which must outlive it.

  // Innermost first, and at least one. They have only a system_name, which is empty if unknown.
  std::vector<SourceLine> lines_at(std::uint64_t address);

 private:
  class RangeIndex {
   public:
    void add(Dwarf_Die entry, const std::vector<AddressRange>& ranges);
    Dwarf_Die* find(std::uint64_t address);

   private:
    struct Range {
      std::uint64_t high;
      Dwarf_Die entry;
    };
    std::map<std::uint64_t, Range> by_low_;
  };

  struct Unit {
    LineTable lines;
    std::unique_ptr<SplitUnit> split;  // Null if the functions are those in the module.
    RangeIndex functions;
  };

  DwarfSections find_sections(ElfFile& module);
  Unit& unit_of(Dwarf_Die root);

  // Each of these may point into those above it.
  ElfFile debug_file_;
  ElfFile common_file_;
  DwarfView view_;
  DwarfView common_view_;
  SplitFiles split_files_;
  RangeIndex roots_;
  std::map<Dwarf_Off, Unit> units_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DEBUG_INFO_H_
