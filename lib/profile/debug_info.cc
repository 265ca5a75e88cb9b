#include "lib/profile/debug_info.h"

#include <dwarf.h>

#include <algorithm>

namespace sigwalk::internal::profile {
namespace {

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    visit(child);
  }
}

const char* or_empty(const char* text) { return text != nullptr ? text : ""; }

const char* name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* const mangled =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  return or_empty(mangled != nullptr ? mangled : dwarf_diename(&function));
}

Dwarf_Word number_of(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr(&entry, name, &attribute), &number) == 0 ? number : 0;
}

SourceLine call_site(Dwarf_Die& unit, Dwarf_Die& call) {
  SourceLine site;
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(&unit, &files, nullptr) == 0) {
    site.file = or_empty(dwarf_filesrc(files, number_of(call, DW_AT_call_file), nullptr, nullptr));
  }
  site.line = static_cast<int>(number_of(call, DW_AT_call_line));
  return site;
}

// Innermost first.
void find_inlined_calls(Dwarf_Die scope, std::uint64_t address, std::vector<Dwarf_Die>& calls) {
  bool is_found = false;
  for_each_child(scope, [&](Dwarf_Die child) {
    if (is_found || dwarf_haspc(&child, address) != 1) return;
    is_found = true;
    find_inlined_calls(child, address, calls);
    if (dwarf_tag(&child) == DW_TAG_inlined_subroutine) calls.push_back(child);
  });
}

}  // namespace

void DebugInfo::RangeIndex::add(Dwarf_Die entry) {
  Dwarf_Addr base = 0;
  Dwarf_Addr low = 0;
  Dwarf_Addr high = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &low, &high)) > 0;) {
    // The linker moves code that it has discarded to address 0.
    if (low != 0 && low < high) by_low_.emplace(low, Range{high, entry});
  }
}

Dwarf_Die* DebugInfo::RangeIndex::find(std::uint64_t address) {
  auto range = by_low_.upper_bound(address);
  if (range == by_low_.begin()) return nullptr;
  --range;
  return address < range->second.high ? &range->second.entry : nullptr;
}

DebugInfo::DebugInfo(Dwarf* dwarf) {
  if (dwarf == nullptr) return;
  Dwarf_Die entry;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &entry, nullptr) == 0;) {
    units_.add(entry);
  }
}

DebugInfo::RangeIndex& DebugInfo::functions_of(Dwarf_Die& unit) {
  const auto [index, is_new] = functions_by_unit_.try_emplace(dwarf_dieoffset(&unit));
  RangeIndex& functions = index->second;
  if (!is_new) return functions;
  for (std::vector<Dwarf_Die> unvisited{unit}; !unvisited.empty();) {
    Dwarf_Die entry = unvisited.back();
    unvisited.pop_back();
    if (dwarf_tag(&entry) == DW_TAG_subprogram) functions.add(entry);
    for_each_child(entry, [&](Dwarf_Die child) { unvisited.push_back(child); });
  }
  return functions;
}

std::vector<SourceLine> DebugInfo::lines_at(std::uint64_t address) {
  std::vector<SourceLine> lines(1);
  Dwarf_Die* const unit = units_.find(address);
  if (unit == nullptr) return lines;
  if (Dwarf_Line* const line = dwarf_getsrc_die(unit, address)) {
    lines.back().file = or_empty(dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &lines.back().line);
  }
  Dwarf_Die* const function = functions_of(*unit).find(address);
  if (function == nullptr) return lines;
  std::vector<Dwarf_Die> calls;
  find_inlined_calls(*function, address, calls);
  for (Dwarf_Die& call : calls) {
    lines.back().system_name = name_of(call);
    lines.push_back(call_site(*unit, call));
  }
  lines.back().system_name = name_of(*function);
  return lines;
}

}  // namespace sigwalk::internal::profile
