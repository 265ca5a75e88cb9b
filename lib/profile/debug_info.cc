#include "lib/profile/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "lib/profile/debug_file.h"

namespace sigwalk::internal::profile {
namespace {

template <class Visit>
void for_each_child(Dwarf_Die parent, Visit visit) {
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    visit(child);
  }
}

const char* name_of(Dwarf_Die& function) {
  Dwarf_Attribute attribute;
  const char* name =
      dwarf_formstring(dwarf_attr_integrate(&function, DW_AT_linkage_name, &attribute));
  if (name == nullptr) name = dwarf_diename(&function);
  return name != nullptr ? name : "";
}

// `split` is the entry's unit, or null if it is in the module.
std::vector<AddressRange> ranges_of(Dwarf_Die entry, const SplitUnit* split) {
  if (split != nullptr) return split->ranges_of(entry);
  std::vector<AddressRange> ranges;
  Dwarf_Addr base = 0;
  Dwarf_Addr low = 0;
  Dwarf_Addr high = 0;
  for (ptrdiff_t at = 0; (at = dwarf_ranges(&entry, at, &base, &low, &high)) > 0;) {
    ranges.push_back({low, high});
  }
  return ranges;
}

std::optional<Dwarf_Die> child_at(Dwarf_Die scope, const SplitUnit* split, std::uint64_t address) {
  Dwarf_Die child;
  for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    for (const AddressRange& range : ranges_of(child, split)) {
      if (range.low <= address && address < range.high) return child;
    }
  }
  return std::nullopt;
}

// Innermost first.
std::vector<Dwarf_Die> inlined_calls(Dwarf_Die function, const SplitUnit* split,
                                     std::uint64_t address) {
  std::vector<Dwarf_Die> calls;
  for (std::optional scope = function; (scope = child_at(*scope, split, address));) {
    if (dwarf_tag(&*scope) == DW_TAG_inlined_subroutine) calls.push_back(*scope);
  }
  std::reverse(calls.begin(), calls.end());
  return calls;
}

}  // namespace

void DebugInfo::RangeIndex::add(Dwarf_Die entry, const std::vector<AddressRange>& ranges) {
  for (const auto& [low, high] : ranges) {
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

DebugInfo::DebugInfo(ElfFile& module)
    : view_(find_sections(module)),
      common_view_(read_dwarf_sections(common_file_)),
      split_files_(module.path(), debug_file_.path()) {
  if (view_.dwarf() == nullptr) return;
  if (common_view_.dwarf() != nullptr) dwarf_setalt(view_.dwarf(), common_view_.dwarf());
  Dwarf_Die root;
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(view_.dwarf(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0;) {
    // libdw clears the root of a unit whose version or type it does not know.
    if (root.cu != nullptr) roots_.add(root, ranges_of(root, nullptr));
  }
}

// It also opens `debug_file_` and `common_file_`, if they are needed.
DwarfSections DebugInfo::find_sections(ElfFile& module) {
  DwarfSections sections = read_dwarf_sections(module);
  if (sections.info.empty()) {
    debug_file_ = find_debug_file(module);
    sections = read_dwarf_sections(debug_file_);
  }
  common_file_ = find_common_debug_file(debug_file_ ? debug_file_ : module);
  return sections;
}

DebugInfo::Unit& DebugInfo::unit_of(Dwarf_Die root) {
  const Dwarf_Off offset = dwarf_dieoffset(&root);
  if (const auto known = units_.find(offset); known != units_.end()) return known->second;
  Unit unit{LineTable(root), nullptr, {}};
  if (const std::optional<Skeleton> skeleton = Skeleton::of(root, view_.sections())) {
    unit.split = split_files_.find(*skeleton);
  }
  // A skeleton may list the inlined calls too, for when its file is lost.
  for (std::vector<Dwarf_Die> unvisited{unit.split ? *unit.split->root() : root};
       !unvisited.empty();) {
    Dwarf_Die entry = unvisited.back();
    unvisited.pop_back();
    if (dwarf_tag(&entry) == DW_TAG_subprogram) {
      unit.functions.add(entry, ranges_of(entry, unit.split.get()));
    }
    for_each_child(entry, [&](Dwarf_Die child) { unvisited.push_back(child); });
  }
  return units_.emplace(offset, std::move(unit)).first->second;
}

std::vector<SourceLine> DebugInfo::lines_at(std::uint64_t address) {
  const Dwarf_Die* const root = roots_.find(address);
  if (root == nullptr) return {SourceLine()};
  Unit& unit = unit_of(*root);
  std::vector<SourceLine> lines{unit.lines.at(address)};
  Dwarf_Die* const function = unit.functions.find(address);
  if (function == nullptr) return lines;
  for (Dwarf_Die& call : inlined_calls(*function, unit.split.get(), address)) {
    lines.back().system_name = name_of(call);
    lines.push_back(unit.lines.site_of(call));
  }
  lines.back().system_name = name_of(*function);
  return lines;
}

}  // namespace sigwalk::internal::profile
