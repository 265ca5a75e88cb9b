#include "lib/profile/line_table.h"

#include <dwarf.h>

#include "lib/profile/dwarf_view.h"

namespace sigwalk::internal::profile {

LineTable::LineTable(Dwarf_Die unit) {
  if (dwarf_getsrclines(&unit, &rows_, &row_count_) == 0) {
    dwarf_getsrcfiles(&unit, &files_, nullptr);
    return;
  }
  // In DWARF 4, libdw mistakes a skeleton that has children, as rustc's do, for a split unit. Then
  // it gives the table only by its offset, which takes a search through all units.
  Dwarf_Off next = 0;
  Dwarf_CU* owner = nullptr;
  if (dwarf_hasattr(&unit, DW_AT_GNU_dwo_name) == 0 ||
      dwarf_next_lines(dwarf_cu_getdwarf(unit.cu), number_of(unit, DW_AT_stmt_list), &next, &owner,
                       &files_, nullptr, &rows_, &row_count_) != 0) {
    row_count_ = 0;
  }
}

SourceLine LineTable::at(std::uint64_t address) const {
  Dwarf_Line* row = nullptr;  // The last that does not start after the address.
  for (std::size_t low = 0, high = row_count_; low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    Dwarf_Line* const candidate = dwarf_onesrcline(rows_, middle);
    if (Dwarf_Addr start = 0; dwarf_lineaddr(candidate, &start) == 0 && start <= address) {
      row = candidate;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  SourceLine line;
  if (bool is_end = false; dwarf_lineendsequence(row, &is_end) != 0 || is_end) return line;
  if (const char* const file = dwarf_linesrc(row, nullptr, nullptr)) line.file = file;
  dwarf_lineno(row, &line.line);
  return line;
}

SourceLine LineTable::site_of(Dwarf_Die inlined_call) const {
  SourceLine site;
  const Dwarf_Word index = number_of(inlined_call, DW_AT_call_file);
  if (const char* const file = dwarf_filesrc(files_, index, nullptr, nullptr)) site.file = file;
  site.line = static_cast<int>(number_of(inlined_call, DW_AT_call_line));
  return site;
}

}  // namespace sigwalk::internal::profile
