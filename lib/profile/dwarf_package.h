// A .dwp file: the .dwo files of a module, joined section by section.

#ifndef SIGWALK_LIB_PROFILE_DWARF_PACKAGE_H_
#define SIGWALK_LIB_PROFILE_DWARF_PACKAGE_H_

#include <cstdint>
#include <string_view>
#include <unordered_map>

#include "lib/profile/dwarf_view.h"
#include "lib/profile/elf_file.h"

namespace sigwalk::internal::profile {

class DwarfPackage {
 public:
  explicit DwarfPackage(ElfFile file);

  // What the unit's .dwo held; all empty if the package lacks it.
  [[nodiscard]] DwarfSections sections_of(std::uint64_t unit_id) const;

 private:
  void read_index(std::string_view index);

  ElfFile file_;
  DwarfSections whole_;

  // Two tables, with a row for each unit and a column for each section. The first row of
  // `offsets_` tells which section that is, so units count from 1.
  std::string_view offsets_;
  std::string_view sizes_;
  std::uint64_t columns_ = 0;
  std::uint64_t version_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> rows_by_id_;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DWARF_PACKAGE_H_
