#include "lib/profile/module_names.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <new>
#include <tuple>
#include <utility>

#include <elfutils/libdwfl.h>

#include "lib/profile/debug_file.h"
#include "lib/profile/text.h"

namespace sigwalk::internal::profile {
namespace {

using Allocation = std::unique_ptr<void, void (*)(void*)>;

constexpr Dwfl_Callbacks kCallbacks{nullptr, find_local_debug_file, dwfl_offline_section_address,
                                    nullptr};

// libdw's own would call exit().
__attribute__((noreturn)) void on_no_memory() {
#ifdef __cpp_exceptions
  throw std::bad_alloc();
#else
  std::abort();  // As `new` does.
#endif
}

Elf* elf_of(Dwfl_Module* file) {
  GElf_Addr bias = 0;
  return dwfl_module_getelf(file, &bias);
}

std::vector<GElf_Phdr> segments_of(Dwfl_Module* file, GElf_Word type) {
  std::vector<GElf_Phdr> segments;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_of(file), i, &segment) != nullptr; ++i) {
    if (segment.p_type == type) segments.push_back(segment);
  }
  return segments;
}

bool has_build_id(Dwfl_Module* file, const std::string& hexadecimal) {
  std::string own;
  for (const char byte : build_id_of(elf_of(file))) own += formatted("%02x", byte & 0xff);
  return strcasecmp(own.c_str(), hexadecimal.c_str()) == 0;
}

// A position-independent program has the type of a library, but only programs get a DT_DEBUG.
bool is_program(Dwfl_Module* file) {
  for (const GElf_Phdr& segment : segments_of(file, PT_DYNAMIC)) {
    Elf_Data* const entries = elf_getdata_rawchunk(
        elf_of(file), static_cast<std::int64_t>(segment.p_offset), segment.p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
      if (entry.d_tag == DT_DEBUG) return true;
    }
  }
  GElf_Ehdr header;
  return gelf_getehdr(elf_of(file), &header) != nullptr && header.e_type == ET_EXEC;
}

std::string demangled(const std::string& name) {
  if (name.rfind("_Z", 0) != 0) return name;
  const Allocation plain(abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? static_cast<const char*>(plain.get()) : name;
}

bool has_unwind_rule(Dwfl_Module* file, std::uint64_t address) {
  Dwarf_Addr bias = 0;
  Dwarf_Frame* frame = nullptr;
  if (dwarf_cfi_addrframe(dwfl_module_eh_cfi(file, &bias), address, &frame) != 0) return false;
  std::free(frame);
  return true;
}

}  // namespace

ModuleNames::ModuleNames(int descriptor, Mapping& mapping)
    : mapping_(mapping), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  if (descriptor < 0) return;
  const char* const name = mapping_.path.c_str();
  if (session_) file_ = dwfl_report_elf(session_.get(), name, name, descriptor, 0, true);
  if (file_ == nullptr) close(descriptor);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (file_ != nullptr && !mapping_.build_id.empty() && !has_build_id(file_, mapping_.build_id)) {
    file_ = nullptr;
  }
  if (file_ == nullptr) return;
  mapping_.is_program = is_program(file_);
  find_code_segment();
  read_symbols();
  Dwarf_Addr bias = 0;
  Dwarf* const dwarf = dwfl_module_getdwarf(file_, &bias);
  if (dwarf != nullptr) dwarf_new_oom_handler(dwarf, on_no_memory);
  debug_info_ = DebugInfo(dwarf);
}

void ModuleNames::find_code_segment() {
  for (const GElf_Phdr& segment : segments_of(file_, PT_LOAD)) {
    if ((segment.p_flags & PF_X) == 0) continue;
    if (mapping_.high == INT64_MAX) {
      mapping_.low = segment.p_vaddr;
      mapping_.file_offset = segment.p_offset;
    }
    mapping_.high = segment.p_vaddr + segment.p_memsz;
  }
}

// libdw's own lookup is linear, and settles for the nearest symbol that has no size.
void ModuleNames::read_symbols() {
  const int count = dwfl_module_getsymtab(file_);
  for (int i = 0; i < count; ++i) {
    GElf_Sym symbol;
    GElf_Addr low = 0;
    GElf_Word section = SHN_UNDEF;
    const char* const name =
        dwfl_module_getsym_info(file_, i, &symbol, &low, &section, nullptr, nullptr);
    if (name == nullptr || section == SHN_UNDEF || symbol.st_size == 0) continue;
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) continue;
    symbols_.push_back({low, low + symbol.st_size, {name, std::strcspn(name, "@")}});
  }
  // Of several names for one function, the shortest comes last and wins: read, not __libc_read.
  std::sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    return std::tuple(a.low, b.name.size(), a.name) < std::tuple(b.low, a.name.size(), b.name);
  });
}

std::string ModuleNames::symbol_at(std::uint64_t address) const {
  const auto after = std::partition_point(symbols_.begin(), symbols_.end(),
                                          [&](const Symbol& s) { return s.low <= address; });
  if (after == symbols_.begin() || after[-1].high <= address) return {};
  return std::string(after[-1].name);
}

// Stripping leaves .eh_frame_hdr, which lists where each function starts. That gives
// an unnamed function one name, and not one for each instruction.
std::uint64_t ModuleNames::function_start(std::uint64_t address) const {
  constexpr unsigned char kUsualEncoding[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                              DW_EH_PE_datarel | DW_EH_PE_sdata4};
  constexpr std::size_t kHeaderSize = 12;
  struct Row {
    std::int32_t function;
    std::int32_t description;
  };
  if (file_ == nullptr || !has_unwind_rule(file_, address)) return address;
  for (const GElf_Phdr& segment : segments_of(file_, PT_GNU_EH_FRAME)) {
    std::size_t file_size = 0;
    const char* const bytes = elf_rawfile(elf_of(file_), &file_size);
    if (segment.p_offset > file_size || segment.p_filesz > file_size - segment.p_offset ||
        segment.p_offset % alignof(Row) != 0 || segment.p_filesz < kHeaderSize ||
        std::memcmp(bytes + segment.p_offset, kUsualEncoding, sizeof kUsualEncoding) != 0) {
      continue;
    }
    const auto start = [&](const Row& row) {
      return segment.p_vaddr + static_cast<std::uint64_t>(row.function);
    };
    const auto* const rows = reinterpret_cast<const Row*>(bytes + segment.p_offset + kHeaderSize);
    const Row* const after =
        std::partition_point(rows, rows + (segment.p_filesz - kHeaderSize) / sizeof(Row),
                             [&](const Row& row) { return start(row) <= address; });
    if (after != rows) return start(after[-1]);
  }
  return address;
}

std::vector<SourceLine> ModuleNames::describe(std::uint64_t address) {
  std::vector<SourceLine> lines = debug_info_.lines_at(address);
  if (std::string symbol = symbol_at(address); !symbol.empty()) {
    lines.back().system_name = std::move(symbol);
  }
  for (SourceLine& line : lines) {
    if (line.line != 0) mapping_.has_lines = true;
    line.function = !line.system_name.empty()
                        ? demangled(line.system_name)
                        : mapping_.path.substr(mapping_.path.rfind('/') + 1) +
                              formatted("+0x%" PRIx64, function_start(address));
  }
  return lines;
}

}  // namespace sigwalk::internal::profile
