#include "lib/profile/dwarf_package.h"

#include <utility>

#include "lib/profile/section_reader.h"

namespace sigwalk::internal::profile {
namespace {

constexpr std::uint64_t kIndexCellSize = 4;

// Version 2 of the index is GNU's, for DWARF 4, and gives some numbers another meaning.
std::string_view* section_in_column(DwarfSections& sections, std::uint64_t heading,
                                    std::uint64_t version) {
  switch (heading) {
    case 1:
      return &sections.info;
    case 3:
      return &sections.abbrev;
    case 6:
      return &sections.str_offsets;
    case 8:
      return version == 5 ? &sections.rnglists : nullptr;
    default:
      return nullptr;
  }
}

}  // namespace

DwarfPackage::DwarfPackage(ElfFile file)
    : file_(std::move(file)), whole_(read_dwarf_sections(file_, ".dwo")) {
  read_index(file_.section(".debug_cu_index"));
}

void DwarfPackage::read_index(std::string_view index) {
  constexpr std::uint64_t kHeaderSize = 16;
  constexpr std::uint64_t kIdSize = 8;
  constexpr std::uint64_t kMaxColumns = 16;
  SectionReader header(index, 0);
  version_ = header.fixed(4);
  columns_ = header.fixed(4);
  const std::uint64_t units = header.fixed(4);
  const std::uint64_t slots = header.fixed(4);
  const std::uint64_t tables = kHeaderSize + slots * (kIdSize + kIndexCellSize);
  if ((version_ != 2 && version_ != 5) || columns_ > kMaxColumns || tables > index.size()) return;
  offsets_ = part_of(index, tables);
  sizes_ = part_of(offsets_, (1 + units) * columns_ * kIndexCellSize);

  SectionReader ids(index, kHeaderSize);
  SectionReader rows(index, kHeaderSize + slots * kIdSize);
  for (std::uint64_t slot = 0; slot < slots; ++slot) {
    const std::uint64_t id = ids.fixed(kIdSize);
    const std::uint64_t row = rows.fixed(kIndexCellSize);
    if (row != 0) rows_by_id_.emplace(id, row);
  }
}

DwarfSections DwarfPackage::sections_of(std::uint64_t unit_id) const {
  const auto found = rows_by_id_.find(unit_id);
  if (found == rows_by_id_.end()) return {};
  const std::uint64_t row_size = columns_ * kIndexCellSize;
  SectionReader headings(offsets_, 0);
  SectionReader offsets(offsets_, found->second * row_size);
  SectionReader sizes(sizes_, (found->second - 1) * row_size);
  DwarfSections own = whole_;
  for (std::uint64_t column = 0; column < columns_; ++column) {
    std::string_view* const bytes =
        section_in_column(own, headings.fixed(kIndexCellSize), version_);
    const std::uint64_t offset = offsets.fixed(kIndexCellSize);
    const std::uint64_t size = sizes.fixed(kIndexCellSize);
    if (bytes != nullptr) *bytes = part_of(*bytes, offset, size);
  }
  return own;
}

}  // namespace sigwalk::internal::profile
