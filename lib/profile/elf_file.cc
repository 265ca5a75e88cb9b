#include "lib/profile/elf_file.h"

#include <unistd.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <string>
#include <utility>

#include <elfutils/libdwelf.h>

#include "lib/profile/module_file.h"

namespace sigwalk::internal::profile {
namespace {

constexpr GElf_Word kCompressedWithZstd = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.

std::string_view contents_of(Elf_Scn* section) {
  const Elf_Data* const data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

// The stated size may be damaged, so the buffer grows only when real output has filled it.
std::vector<char> zstd_decompressed(std::string_view packed, std::uint64_t stated_size) {
  // libelf has about this limit for zlib. Only small sections of real programs shrink by more.
  constexpr std::uint64_t kMaxRatio = 1024;
  constexpr std::uint64_t kSmall = 16 << 20;
  if (packed.empty() || stated_size > std::max(kSmall, kMaxRatio * packed.size())) return {};
  for (std::uint64_t room = 8 * packed.size();; room *= 4) {
    std::vector<char> plain(std::min(room, stated_size));
    const std::size_t size =
        ZSTD_decompress(plain.data(), plain.size(), packed.data(), packed.size());
    if (size == stated_size) return plain;
    if (room >= stated_size || ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall) return {};
  }
}

}  // namespace

ElfFile::ElfFile(std::filesystem::path path) : path_(std::move(path)) {
  const int descriptor = open_regular_file(path_);
  if (descriptor < 0) return;
  elf_version(EV_CURRENT);
  owned_.reset(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr));
  if (elf_kind(owned_.get()) == ELF_K_ELF && elf_cntl(owned_.get(), ELF_C_FDREAD) == 0) {
    elf_ = owned_.get();
  }
  close(descriptor);
}

ElfFile::ElfFile(std::filesystem::path path, Elf* borrowed)
    : path_(std::move(path)), elf_(borrowed) {}

std::string_view ElfFile::bytes() const {
  std::size_t size = 0;
  const char* const start = elf_rawfile(elf_, &size);
  return {start, size};
}

std::string_view ElfFile::build_id() const {
  const void* start = nullptr;
  const ssize_t size = elf_ != nullptr ? dwelf_elf_gnu_build_id(elf_, &start) : 0;
  return {static_cast<const char*>(start), size > 0 ? static_cast<std::size_t>(size) : 0};
}

std::vector<GElf_Phdr> ElfFile::segments(GElf_Word type) const {
  std::vector<GElf_Phdr> found;
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    if (segment.p_type == type) found.push_back(segment);
  }
  return found;
}

// The last of that name: in a .dwo, GCC puts a section for each type unit before that of the code.
Elf_Scn* ElfFile::find_section(std::string_view name) const {
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return nullptr;
  Elf_Scn* found = nullptr;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* const own = elf_strptr(elf_, names, header.sh_name);
    if (own != nullptr && own == name) found = section;
  }
  return found;
}

std::string_view ElfFile::section(std::string_view name) {
  Elf_Scn* section = find_section(name);
  if (section == nullptr) {
    // Older tools mark compression by the name: .zdebug_info.
    section = find_section(std::string(name).insert(1, "z"));
    return elf_compress_gnu(section, 0, 0) == 1 ? contents_of(section) : std::string_view();
  }
  GElf_Shdr header;
  if (gelf_getshdr(section, &header) == nullptr) return {};
  if ((header.sh_flags & SHF_COMPRESSED) == 0) return contents_of(section);
  GElf_Chdr compression;
  if (gelf_getchdr(section, &compression) == nullptr) return {};
  if (compression.ch_type != kCompressedWithZstd) {
    return elf_compress(section, 0, 0) == 1 ? contents_of(section) : std::string_view();
  }
  // libelf knows zstd only from 0.189, and only if it was built with it.
  const std::string_view packed =
      contents_of(section).substr(gelf_fsize(elf_, ELF_T_CHDR, 1, EV_CURRENT));
  const std::vector<char>& plain =
      decompressed_.emplace_back(zstd_decompressed(packed, compression.ch_size));
  return {plain.data(), plain.size()};
}

}  // namespace sigwalk::internal::profile
