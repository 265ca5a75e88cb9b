#include "lib/profile/module_names.h"

#include <strings.h>
#include <unistd.h>

#include <cinttypes>
#include <string_view>
#include <utility>

#include <elfutils/libdwfl.h>

#include "lib/profile/debug_file.h"
#include "lib/profile/debug_info.h"
#include "lib/profile/demangle.h"
#include "lib/profile/elf_file.h"
#include "lib/profile/function_starts.h"
#include "lib/profile/symbol_table.h"
#include "lib/profile/text.h"

namespace sigwalk::internal::profile {
namespace {

constexpr Dwfl_Callbacks kCallbacks{nullptr, find_local_debug_file, dwfl_offline_section_address,
                                    nullptr};

bool has_build_id(const ElfFile& file, const std::string& digits) {
  return strcasecmp(hexadecimal(file.build_id()).c_str(), digits.c_str()) == 0;
}

// A position-independent program has the type of a library, but only programs get a DT_DEBUG.
bool is_program(const ElfFile& file) {
  for (const GElf_Phdr& segment : file.segments(PT_DYNAMIC)) {
    Elf_Data* const entries = elf_getdata_rawchunk(
        file.elf(), static_cast<std::int64_t>(segment.p_offset), segment.p_filesz, ELF_T_DYN);
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(entries, i, &entry) != nullptr; ++i) {
      if (entry.d_tag == DT_DEBUG) return true;
    }
  }
  GElf_Ehdr header;
  return gelf_getehdr(file.elf(), &header) != nullptr && header.e_type == ET_EXEC;
}

void find_code_segment(const ElfFile& file, Mapping& mapping) {
  for (const GElf_Phdr& segment : file.segments(PT_LOAD)) {
    if ((segment.p_flags & PF_X) == 0) continue;
    if (mapping.high == INT64_MAX) {
      mapping.low = segment.p_vaddr;
      mapping.file_offset = segment.p_offset;
    }
    mapping.high = segment.p_vaddr + segment.p_memsz;
  }
}

}  // namespace

struct ModuleNames::Sources {
  Sources(Dwfl_Module* module, ElfFile module_file)
      : file(std::move(module_file)),
        starts(module, file),
        symbols(module, file, starts),
        debug_info(file) {}

  ElfFile file;
  FunctionStarts starts;
  SymbolTable symbols;
  DebugInfo debug_info;
};

ModuleNames::ModuleNames(int descriptor, Mapping& mapping)
    : mapping_(mapping), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  if (descriptor < 0) return;
  const char* const name = mapping_.path.c_str();
  Dwfl_Module* const module =
      session_ ? dwfl_report_elf(session_.get(), name, name, descriptor, 0, true) : nullptr;
  if (module == nullptr) {
    close(descriptor);
    return;
  }
  dwfl_report_end(session_.get(), nullptr, nullptr);
  GElf_Addr bias = 0;
  ElfFile file(mapping_.path, dwfl_module_getelf(module, &bias));
  if (!file || (!mapping_.build_id.empty() && !has_build_id(file, mapping_.build_id))) return;
  mapping_.is_program = is_program(file);
  find_code_segment(file, mapping_);
  sources_ = std::make_unique<Sources>(module, std::move(file));
}

ModuleNames::~ModuleNames() = default;

// The function's start gives it one name, and not one for each instruction.
std::string ModuleNames::name_by_offset(std::uint64_t address) const {
  if (sources_ && sources_->starts.has_unwind_rule(address)) {
    address = sources_->starts.last_until(address).value_or(address);
  }
  return mapping_.path.substr(mapping_.path.rfind('/') + 1) + formatted("+0x%" PRIx64, address);
}

std::vector<SourceLine> ModuleNames::describe(std::uint64_t address) {
  std::vector<SourceLine> lines(1);
  if (sources_) {
    lines = sources_->debug_info.lines_at(address);
    const std::string_view symbol = sources_->symbols.name_at(address);
    if (!symbol.empty()) lines.back().system_name = symbol;
  }
  for (SourceLine& line : lines) {
    if (line.line != 0) mapping_.has_lines = true;
    line.function =
        !line.system_name.empty() ? demangled(line.system_name) : name_by_offset(address);
  }
  return lines;
}

}  // namespace sigwalk::internal::profile
