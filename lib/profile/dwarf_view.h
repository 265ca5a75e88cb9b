// Lets libdw read DWARF sections that lie anywhere in memory.
//
// Given a file, libdw decompresses every section, though a profile needs only some, and its older
// releases know neither zstd nor packages. So we pick the bytes, and it parses them.

#ifndef SIGWALK_LIB_PROFILE_DWARF_VIEW_H_
#define SIGWALK_LIB_PROFILE_DWARF_VIEW_H_

#include <memory>
#include <string_view>

#include <elfutils/libdw.h>

#include "lib/profile/elf_file.h"

namespace sigwalk::internal::profile {

// Those that names and lines come from. Any may be empty.
struct DwarfSections {
  std::string_view info;
  std::string_view abbrev;
  std::string_view str;
  std::string_view str_offsets;
  std::string_view line;
  std::string_view line_str;
  std::string_view addr;
  std::string_view ranges;
  std::string_view rnglists;
};

// `ending` follows each section's name, as in .debug_info.dwo.
DwarfSections read_dwarf_sections(ElfFile& file, std::string_view ending = {});

// It copies nothing, so the sections must outlive it.
class DwarfView {
 public:
  explicit DwarfView(const DwarfSections& sections);
  DwarfView(const DwarfView&) = delete;
  DwarfView& operator=(const DwarfView&) = delete;
  ~DwarfView();

  [[nodiscard]] Dwarf* dwarf() const { return dwarf_.get(); }  // Null if there is none to read.
  [[nodiscard]] const DwarfSections& sections() const { return sections_; }

 private:
  struct Headers;

  DwarfSections sections_;
  std::unique_ptr<Headers> headers_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_{nullptr, dwarf_end};
};

// These two give 0 and "" if the entry lacks the attribute.
Dwarf_Word number_of(Dwarf_Die entry, unsigned attribute);
const char* text_of(Dwarf_Die entry, unsigned attribute);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DWARF_VIEW_H_
