#include "lib/profile/symbol_table.h"

#include <algorithm>
#include <cstring>
#include <tuple>

namespace sigwalk::internal::profile {
namespace {

// Arm's mapping symbols, such as $x and $d.1, and assemblers' own labels, such as .L7 and ..@7.a.
bool is_assembler_mark(std::string_view name) {
  return name.empty() || name.front() == '$' || name.front() == '.';
}

// NASM writes the label .loop of `function` as function.loop.
bool is_named_after(std::string_view function, std::string_view label) {
  return label.rfind(function, 0) == 0 && label.substr(function.size(), 1) == ".";
}

// How far code goes on from `address`: 0 if there is none. A file that has lost its section headers
// still has `segments`.
std::uint64_t code_left(std::uint64_t address, Elf_Scn* section,
                        const std::vector<GElf_Phdr>& segments) {
  const auto left_in = [&](std::uint64_t low, std::uint64_t size) {
    return address - low < size ? size - (address - low) : 0;
  };
  if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr) {
    return (header.sh_flags & SHF_EXECINSTR) != 0 ? left_in(header.sh_addr, header.sh_size) : 0;
  }
  for (const GElf_Phdr& segment : segments) {
    const std::uint64_t left = left_in(segment.p_vaddr, segment.p_memsz);
    if ((segment.p_flags & PF_X) != 0 && left != 0) return left;
  }
  return 0;
}

}  // namespace

SymbolTable::SymbolTable(Dwfl_Module* module, const ElfFile& file, const FunctionStarts& starts)
    : starts_(starts) {
  read(module, file);
  // Of several names for one function, the shortest comes last and wins: read, not __libc_read.
  std::sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    if (a.low != b.low) return a.low < b.low;
    return std::tuple(a.kind, b.name.size(), a.name) < std::tuple(b.kind, a.name.size(), b.name);
  });
  drop_inner_labels();
}

void SymbolTable::read(Dwfl_Module* module, const ElfFile& file) {
  const std::vector<GElf_Phdr> segments = file.segments(PT_LOAD);
  const int count = dwfl_module_getsymtab(module);
  for (int i = 0; i < count; ++i) {
    GElf_Sym symbol;
    GElf_Addr low = 0;
    GElf_Word section = SHN_UNDEF;
    Elf* source = nullptr;
    const char* const versioned =
        dwfl_module_getsym_info(module, i, &symbol, &low, &section, &source, nullptr);
    if (versioned == nullptr || section == SHN_UNDEF) continue;
    const int type = GELF_ST_TYPE(symbol.st_info);
    const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
    if (is_local && type != STT_SECTION && type != STT_FILE) is_stripped_ = false;
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    const std::string_view name(versioned, std::strcspn(versioned, "@"));
    if (symbol.st_size != 0) {
      symbols_.push_back({low, low + symbol.st_size, name, Kind::sized});
      continue;
    }
    if (symbol.st_shndx == SHN_ABS || is_assembler_mark(name)) continue;
    const std::uint64_t left = code_left(symbol.st_value, elf_getscn(source, section), segments);
    if (left == 0) continue;
    const Kind label = is_local ? Kind::local_label : Kind::global_label;
    symbols_.push_back(
        {low, low + left, name, type == STT_NOTYPE ? label : Kind::unsized_function});
  }
}

void SymbolTable::drop_inner_labels() {
  std::size_t kept = 0;
  std::uint64_t sized_until = 0;
  for (const Symbol& symbol : symbols_) {
    if (symbol.kind == Kind::sized) {
      sized_until = std::max(sized_until, symbol.high);
    } else if (symbol.low < sized_until || (kept != 0 && is_label_in(symbols_[kept - 1], symbol))) {
      continue;
    }
    symbols_[kept++] = symbol;
  }
  symbols_.resize(kept);
}

// Unless its name or the unwind rules tie it to the function, a label may as well start another.
bool SymbolTable::is_label_in(const Symbol& function, const Symbol& next) const {
  if (next.kind != Kind::local_label || next.low == function.low) return false;
  const bool is_tied = is_named_after(function.name, next.name) ||
                       (starts_.last_until(next.low) && starts_.has_unwind_rule(next.low));
  return is_tied && reaches(function, next.low);
}

bool SymbolTable::reaches(const Symbol& symbol, std::uint64_t address) const {
  if (address >= symbol.high) return false;
  if (symbol.kind == Kind::sized) return true;
  // The next function may have lost its symbol, but its unwind rules still show where it starts.
  const bool has_rule = starts_.has_unwind_rule(address);
  if (has_rule != starts_.has_unwind_rule(symbol.low) ||
      starts_.last_until(address) != starts_.last_until(symbol.low)) {
    return false;
  }
  // If it has no rules either, nothing does. x264 has hundreds of such functions in a row.
  constexpr std::uint64_t kLongestGuess = 4096;
  return has_rule || !is_stripped_ || address - symbol.low < kLongestGuess;
}

std::string_view SymbolTable::name_at(std::uint64_t address) const {
  const auto after = std::partition_point(symbols_.begin(), symbols_.end(),
                                          [&](const Symbol& s) { return s.low <= address; });
  if (after == symbols_.begin() || !reaches(after[-1], address)) return {};
  return after[-1].name;
}

}  // namespace sigwalk::internal::profile
