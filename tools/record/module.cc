#include "tools/record/module.h"

#include <cxxabi.h>
#include <dwarf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <cstring>
#include <tuple>
#include <utility>

#include <elfutils/libdwfl.h>

#include "tools/record/text.h"

namespace sigwalk::tool {
namespace {

using Allocation = std::unique_ptr<void, void (*)(void*)>;

Dwfl* begin_session() {
  // With this set, libdw asks servers for the debug files that it cannot find.
  // The command has its own environment by now.
  unsetenv("DEBUGINFOD_URLS");
  static constexpr Dwfl_Callbacks kCallbacks{nullptr, dwfl_standard_find_debuginfo,
                                             dwfl_offline_section_address, nullptr};
  return dwfl_begin(&kCallbacks);
}

// It is in no file, but ours is the same as the command's.
int open_vdso() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* const elf = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
  const int file = elf != nullptr ? memfd_create("vdso", MFD_CLOEXEC) : -1;
  if (file < 0 || pwrite(file, elf, elf->e_shoff + elf->e_shnum * sizeof(Elf64_Shdr), 0) > 0) {
    return file;
  }
  close(file);
  return -1;
}

std::string_view build_id_of(Dwfl_Module* file) {
  const unsigned char* bytes = nullptr;
  GElf_Addr address = 0;
  const int size = dwfl_module_build_id(file, &bytes, &address);
  return {reinterpret_cast<const char*>(bytes), static_cast<std::size_t>(std::max(size, 0))};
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

bool was_overwritten(const std::string& path, const struct stat& before) {
  struct stat now {};
  return stat(path.c_str(), &now) == 0 && now.st_dev == before.st_dev &&
         now.st_ino == before.st_ino &&
         std::tie(now.st_size, now.st_mtim.tv_sec, now.st_mtim.tv_nsec) !=
             std::tie(before.st_size, before.st_mtim.tv_sec, before.st_mtim.tv_nsec);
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

Module::Module(std::string path, std::string_view build_id) : session_(begin_session(), dwfl_end) {
  for (const char byte : build_id) mapping_.build_id += formatted("%02x", byte & 0xff);
  mapping_.path = std::move(path);
  mapping_.high = INT64_MAX;
  if (!session_) return;
  const char* const name = mapping_.path.c_str();
  const int descriptor = std::strncmp(name, "linux-vdso", std::strlen("linux-vdso")) == 0
                             ? open_vdso()
                             : open(name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return;
  file_ = dwfl_report_elf(session_.get(), name, name, descriptor, 0, true);
  if (file_ == nullptr) close(descriptor);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  if (file_ != nullptr && !build_id.empty() && build_id_of(file_) != build_id) file_ = nullptr;
  if (file_ == nullptr) return;
  stat(name, &opened_);
  find_code_segment();
}

void Module::find_code_segment() {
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
void Module::read_symbols() {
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

std::string Module::symbol_at(std::uint64_t address) const {
  const auto after = std::partition_point(symbols_.begin(), symbols_.end(),
                                          [&](const Symbol& s) { return s.low <= address; });
  if (after == symbols_.begin() || after[-1].high <= address) return {};
  return std::string(after[-1].name);
}

// Stripping leaves .eh_frame_hdr, which lists where each function starts. That gives
// an unnamed function one name, and not one for each instruction.
std::uint64_t Module::function_start(std::uint64_t address) const {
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

std::vector<SourceLine> Module::describe(std::uint64_t address) {
  if (!debug_info_) {
    // A file that was overwritten in place shows through libdw's mapping of it.
    if (file_ != nullptr && was_overwritten(mapping_.path, opened_)) file_ = nullptr;
    if (file_ != nullptr) read_symbols();
    Dwarf_Addr bias = 0;
    debug_info_ = std::make_unique<DebugInfo>(dwfl_module_getdwarf(file_, &bias));
  }
  std::vector<SourceLine> lines = debug_info_->lines_at(address);
  if (std::string symbol = symbol_at(address); !symbol.empty()) {
    lines.back().function = std::move(symbol);
  }
  for (SourceLine& line : lines) {
    line.function = !line.function.empty() ? demangled(line.function)
                                           : mapping_.path.substr(mapping_.path.rfind('/') + 1) +
                                                 formatted("+0x%" PRIx64, function_start(address));
  }
  return lines;
}

}  // namespace sigwalk::tool
