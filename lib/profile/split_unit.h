// A unit whose functions are described in a .dwo or .dwp file.
//
// The module keeps a skeleton of it, with the lines and all that the linker had to relocate. libdw
// joins the two halves only if it has opened the file itself, so that is done here.

#ifndef SIGWALK_LIB_PROFILE_SPLIT_UNIT_H_
#define SIGWALK_LIB_PROFILE_SPLIT_UNIT_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <elfutils/libdw.h>

#include "lib/profile/dwarf_view.h"
#include "lib/profile/elf_file.h"

namespace sigwalk::internal::profile {

struct AddressRange {
  std::uint64_t low;
  std::uint64_t high;
};

struct Skeleton {
  // None unless the entry is the root of a skeleton in `module`.
  static std::optional<Skeleton> of(Dwarf_Die entry, const DwarfSections& module);

  std::uint64_t id = 0;  // Which the split unit has too.
  const char* dwo_name = nullptr;
  const char* compile_folder = nullptr;
  Dwarf_Addr base_address = 0;
  // The module's .debug_addr and .debug_ranges, from where this unit's share begins.
  std::string_view addresses;
  std::string_view ranges;
};

class SplitUnit {
 public:
  // It keeps `file` for the sake of `sections`, unless those belong to a package.
  SplitUnit(const Skeleton& skeleton, const DwarfSections& sections, ElfFile file = {});

  // None if the sections are damaged, or are those of another build.
  [[nodiscard]] const std::optional<Dwarf_Die>& root() const { return root_; }

  // Stands in for dwarf_ranges, which does not know the skeleton's base address.
  [[nodiscard]] std::vector<AddressRange> ranges_of(Dwarf_Die entry) const;

 private:
  [[nodiscard]] std::vector<AddressRange> read_dwarf4_list(std::uint64_t offset) const;
  [[nodiscard]] std::vector<AddressRange> read_dwarf5_list(std::uint64_t offset) const;
  [[nodiscard]] std::uint64_t offset_of_list(std::uint64_t index) const;
  [[nodiscard]] std::uint64_t address_at(std::uint64_t index) const;

  ElfFile file_;
  DwarfView view_;
  std::uint64_t base_address_;
  std::optional<Dwarf_Die> root_;
  Dwarf_Half version_ = 0;
  std::uint8_t address_size_ = 0;
  std::uint8_t offset_size_ = 0;
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_SPLIT_UNIT_H_
