#include "lib/profile/split_unit.h"

#include <dwarf.h>

#include <utility>

#include "lib/profile/section_reader.h"

namespace sigwalk::internal::profile {
namespace {

DwarfSections joined(const Skeleton& skeleton, DwarfSections sections) {
  sections.addr = skeleton.addresses;
  sections.ranges = skeleton.ranges;
  return sections;
}

}  // namespace

std::optional<Skeleton> Skeleton::of(Dwarf_Die entry, const DwarfSections& module) {
  Skeleton skeleton;
  Dwarf_Half version = 0;
  dwarf_cu_info(entry.cu, &version, nullptr, nullptr, nullptr, &skeleton.id, nullptr, nullptr);
  const bool is_gnu = version < 5;
  skeleton.dwo_name = text_of(entry, is_gnu ? DW_AT_GNU_dwo_name : DW_AT_dwo_name);
  if (*skeleton.dwo_name == '\0') return std::nullopt;
  skeleton.compile_folder = text_of(entry, DW_AT_comp_dir);
  dwarf_lowpc(&entry, &skeleton.base_address);
  skeleton.addresses =
      part_of(module.addr, number_of(entry, is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base));
  skeleton.ranges = part_of(module.ranges, number_of(entry, DW_AT_GNU_ranges_base));
  return skeleton;
}

SplitUnit::SplitUnit(const Skeleton& skeleton, const DwarfSections& sections, ElfFile file)
    : file_(std::move(file)),
      view_(joined(skeleton, sections)),
      base_address_(skeleton.base_address) {
  Dwarf_Die entry;
  std::uint8_t type = 0;
  for (Dwarf_CU* unit = nullptr; !root_ && dwarf_get_units(view_.dwarf(), unit, &unit, &version_,
                                                           &type, &entry, nullptr) == 0;) {
    std::uint64_t id = 0;
    dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, &address_size_, &offset_size_);
    if (type == DW_UT_split_compile && id == skeleton.id) root_ = entry;
  }
}

std::vector<AddressRange> SplitUnit::ranges_of(Dwarf_Die entry) const {
  if (Dwarf_Addr low = 0, high = 0;
      dwarf_lowpc(&entry, &low) == 0 && dwarf_highpc(&entry, &high) == 0) {
    return {{low, high}};
  }
  Dwarf_Attribute list;
  Dwarf_Word place = 0;
  if (dwarf_formudata(dwarf_attr(&entry, DW_AT_ranges, &list), &place) != 0) return {};
  if (version_ < 5) return read_dwarf4_list(place);
  return read_dwarf5_list(dwarf_whatform(&list) == DW_FORM_rnglistx ? offset_of_list(place)
                                                                    : place);
}

std::vector<AddressRange> SplitUnit::read_dwarf4_list(std::uint64_t offset) const {
  const std::uint64_t new_base_mark = address_size_ == 4 ? UINT32_MAX : UINT64_MAX;
  std::vector<AddressRange> ranges;
  SectionReader list(view_.sections().ranges, offset);
  for (std::uint64_t base = base_address_;;) {
    const std::uint64_t low = list.fixed(address_size_);
    const std::uint64_t high = list.fixed(address_size_);
    if (low == 0 && high == 0) return ranges;
    if (low == new_base_mark) {
      base = high;
    } else {
      ranges.push_back({base + low, base + high});
    }
  }
}

// The kinds of entry that hold an address would need relocating, so a .dwo has none of them.
std::vector<AddressRange> SplitUnit::read_dwarf5_list(std::uint64_t offset) const {
  std::vector<AddressRange> ranges;
  SectionReader list(view_.sections().rnglists, offset);
  for (std::uint64_t base = base_address_;;) {
    const std::uint64_t kind = list.fixed(1);
    const std::uint64_t first = list.uleb();
    switch (kind) {
      case DW_RLE_base_addressx:
        base = address_at(first);
        break;
      case DW_RLE_startx_endx:
        ranges.push_back({address_at(first), address_at(list.uleb())});
        break;
      case DW_RLE_startx_length:
        ranges.push_back({address_at(first), address_at(first) + list.uleb()});
        break;
      case DW_RLE_offset_pair:
        ranges.push_back({base + first, base + list.uleb()});
        break;
      default:
        return ranges;
    }
  }
}

// A table follows the section's header, and its offsets count from there.
std::uint64_t SplitUnit::offset_of_list(std::uint64_t index) const {
  const std::uint64_t table = offset_size_ == 8 ? 20 : 12;
  SectionReader cell(view_.sections().rnglists, table + index * offset_size_);
  return table + cell.fixed(offset_size_);
}

std::uint64_t SplitUnit::address_at(std::uint64_t index) const {
  return SectionReader(view_.sections().addr, index * address_size_).fixed(address_size_);
}

}  // namespace sigwalk::internal::profile
