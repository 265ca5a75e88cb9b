#include "lib/profile/dwarf_view.h"

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <new>
#include <string>

namespace sigwalk::internal::profile {
namespace {

struct DwarfSectionKind {
  char name[24];
  std::string_view DwarfSections::*bytes;
};

constexpr DwarfSectionKind kDwarfSectionKinds[] = {
    {".debug_info", &DwarfSections::info},
    {".debug_abbrev", &DwarfSections::abbrev},
    {".debug_str", &DwarfSections::str},
    {".debug_str_offsets", &DwarfSections::str_offsets},
    {".debug_line", &DwarfSections::line},
    {".debug_line_str", &DwarfSections::line_str},
    {".debug_addr", &DwarfSections::addr},
    {".debug_ranges", &DwarfSections::ranges},
    {".debug_rnglists", &DwarfSections::rnglists},
};

// libdw's own would call exit().
__attribute__((noreturn)) void on_no_memory() {
#ifdef __cpp_exceptions
  throw std::bad_alloc();
#else
  std::abort();  // As `new` does.
#endif
}

// A last string that has lost its end would be read past the section's.
void keep_whole_strings(std::string_view& strings) {
  strings = strings.substr(0, strings.rfind('\0') + 1);
}

}  // namespace

DwarfSections read_dwarf_sections(ElfFile& file, std::string_view ending) {
  DwarfSections sections;
  if (!file || file.bytes()[EI_DATA] != ELFDATA2LSB) return sections;
  for (const DwarfSectionKind& kind : kDwarfSectionKinds) {
    sections.*kind.bytes = file.section(std::string(kind.name).append(ending));
    if (sections.info.empty()) break;  // The others are of no use without it.
  }
  keep_whole_strings(sections.str);
  keep_whole_strings(sections.line_str);
  return sections;
}

// An ELF file that has a section of each kind, all empty.
struct DwarfView::Headers {
  static constexpr std::size_t kKinds = std::size(kDwarfSectionKinds);
  static constexpr std::size_t kNamesSection = 1;
  static constexpr std::size_t kFirstKind = 2;

  Headers() {
    std::memcpy(file.e_ident, ELFMAG, SELFMAG);
    file.e_ident[EI_CLASS] = ELFCLASS64;
    file.e_ident[EI_DATA] = ELFDATA2LSB;
    file.e_ident[EI_VERSION] = EV_CURRENT;
    file.e_shoff = offsetof(Headers, sections);
    file.e_shentsize = sizeof(Elf64_Shdr);
    file.e_shnum = kFirstKind + kKinds;
    file.e_shstrndx = kNamesSection;
    sections[kNamesSection].sh_type = SHT_STRTAB;
    sections[kNamesSection].sh_offset = offsetof(Headers, names);
    sections[kNamesSection].sh_size = sizeof names;
    for (std::size_t i = kFirstKind; i < file.e_shnum; ++i) {
      std::memcpy(names[i], kDwarfSectionKinds[i - kFirstKind].name, sizeof names[i]);
      sections[i].sh_name = static_cast<Elf64_Word>(i * sizeof names[i]);
      sections[i].sh_type = SHT_PROGBITS;
    }
  }

  Elf64_Ehdr file{};
  Elf64_Shdr sections[kFirstKind + kKinds]{};
  char names[kFirstKind + kKinds][sizeof DwarfSectionKind::name]{};
};

DwarfView::DwarfView(const DwarfSections& sections) : sections_(sections) {
  if (sections.info.empty()) return;
  headers_ = std::make_unique<Headers>();
  elf_.reset(elf_memory(reinterpret_cast<char*>(headers_.get()), sizeof(Headers)));
  std::size_t index = Headers::kFirstKind;
  for (const DwarfSectionKind& kind : kDwarfSectionKinds) {
    Elf_Scn* const section = elf_getscn(elf_.get(), index++);
    const std::string_view bytes = sections.*kind.bytes;
    // Which of the two libdw reads depends on its release.
    for (Elf_Data* const data : {elf_rawdata(section, nullptr), elf_getdata(section, nullptr)}) {
      if (data == nullptr) return;
      data->d_buf = const_cast<char*>(bytes.data());
      data->d_size = bytes.size();
    }
  }
  dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  if (dwarf_) dwarf_new_oom_handler(dwarf_.get(), on_no_memory);
}

DwarfView::~DwarfView() = default;

Dwarf_Word number_of(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute value;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr(&entry, attribute, &value), &number) == 0 ? number : 0;
}

const char* text_of(Dwarf_Die entry, unsigned attribute) {
  Dwarf_Attribute value;
  const char* const text = dwarf_formstring(dwarf_attr(&entry, attribute, &value));
  return text != nullptr ? text : "";
}

}  // namespace sigwalk::internal::profile
