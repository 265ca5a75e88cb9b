#include "lib/unwind_tables/loaded_module.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "lib/unwind_tables/byte_reader.h"
#include "sigwalk/internal/memory/load.h"

namespace sigwalk::internal {
namespace {

Range hull(Range a, Range b) {
  return a.empty() ? b : Range{lesser(a.low, b.low), greater(a.high, b.high)};
}

std::string_view bytes_of(Range range) {
  return {static_cast<const char*>(pointer_to(range.low)), range.high - range.low};
}

// ThreadSanitizer cannot see the loader's lock, and would report a race with dlclose.
std::string copy_unsanitized(const char* text) {
  std::string copy;
  for (Address next = address_of(text); next != 0; ++next) {
    char byte = 0;
    load_bytes(next, &byte, 1);
    if (byte == '\0') break;
    copy += byte;
  }
  return copy;
}

std::string build_id_in(Range notes, std::size_t alignment) {
  static constexpr char kOwner[] = "GNU";
  ByteReader reader(notes);
  const auto align = [&] { reader.take((notes.low - reader.rest().low) % alignment); };
  while (!reader.at_end()) {
    const auto note = reader.fixed<ElfW(Nhdr)>();
    const Range owner = reader.take(note.n_namesz);
    align();
    const Range id = reader.take(note.n_descsz);
    if (reader.ok() && note.n_type == NT_GNU_BUILD_ID &&
        bytes_of(owner) == std::string_view(kOwner, sizeof kOwner)) {
      std::string text;
      for (const char byte : bytes_of(id)) {
        for (const int shift : {4, 0}) text += "0123456789abcdef"[byte >> shift & 0xf];
      }
      return text;
    }
    align();
  }
  return {};
}

template <class Value>
bool read_at(int file, std::uint64_t offset, Value& value) {
  return pread(file, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

// Section headers are not loaded, so they have to come from the file.
Range eh_frame_section_in(int file) {
  constexpr std::array<char, 10> kName{".eh_frame"};
  ElfW(Ehdr) header;
  ElfW(Shdr) names;
  if (!read_at(file, 0, header) ||
      !read_at(file, header.e_shoff + header.e_shstrndx * sizeof names, names)) {
    return {};
  }
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    ElfW(Shdr) section;
    auto name = kName;
    if (read_at(file, header.e_shoff + index * sizeof section, section) &&
        read_at(file, names.sh_offset + section.sh_name, name) && name == kName) {
      return {section.sh_addr, section.sh_addr + section.sh_size};
    }
  }
  return {};
}

}  // namespace

LoadedModule::LoadedModule(const dl_phdr_info& info)
    : name_(copy_unsanitized(info.dlpi_name)),
      load_bias_(info.dlpi_addr),
      is_program_(address_of(info.dlpi_phdr) == getauxval(AT_PHDR)) {
  const ElfW(Phdr)* const end = info.dlpi_phdr + info.dlpi_phnum;
  for (const ElfW(Phdr)* segment = info.dlpi_phdr; segment != end; ++segment) {
    const Range range = range_of(*segment);
    if (segment->p_type == PT_GNU_EH_FRAME) source_.header = range.low;
    if (segment->p_type != PT_LOAD || range.empty()) continue;
    extent_ = hull(extent_, range);
    if ((segment->p_flags & PF_X) != 0) source_.code = hull(source_.code, range);
    if ((segment->p_flags & PF_R) != 0) source_.readable.push_back(range);
  }
  for (const ElfW(Phdr)* segment = info.dlpi_phdr; segment != end && build_id_.empty(); ++segment) {
    const Range notes = range_of(*segment);
    if (segment->p_type == PT_NOTE &&
        readable_segment_at(notes.low).contains(notes.low, segment->p_memsz)) {
      build_id_ = build_id_in(notes, segment->p_align == 8 ? 8 : 4);
    }
  }
}

Range LoadedModule::range_of(const ElfW(Phdr) & segment) const {
  return {load_bias() + segment.p_vaddr, load_bias() + segment.p_vaddr + segment.p_memsz};
}

Range LoadedModule::readable_segment_at(Address address) const {
  for (const Range& segment : source_.readable) {
    if (segment.contains(address)) return segment;
  }
  return {};
}

std::string LoadedModule::identity() const {
  if (!build_id_.empty()) return build_id_ + ' ' + name_;
  // Linkers put .eh_frame next to its header. The program itself is never unloaded.
  const Range segment = is_program_ ? Range{} : readable_segment_at(source_.header);
  return std::to_string(std::hash<std::string_view>()(bytes_of(segment))) + ' ' + name_;
}

// /proc/self/exe is gone once the main thread has exited.
const char* LoadedModule::file() const {
  if (!is_program_ || !name_.empty()) return name_.c_str();
  static constexpr const char* kPaths[] = {"/proc/self/exe", "/proc/thread-self/exe"};
  for (const char* path : kPaths) {
    if (access(path, F_OK) == 0) return path;
  }
  const auto* const started_as = static_cast<const char*>(pointer_to(getauxval(AT_EXECFN)));
  return started_as != nullptr ? started_as : "";
}

std::string LoadedModule::path() const {
  const char* const given = file();
  std::array<char, PATH_MAX> absolute;
  const bool is_vdso = extent_.contains(getauxval(AT_SYSINFO_EHDR));
  return !is_vdso && realpath(given, absolute.data()) != nullptr ? absolute.data() : given;
}

// GCC links static programs without the header.
EhFrameSource LoadedModule::eh_frame() const {
  EhFrameSource source = source_;
  if (source.header != 0) return source;
  if (const int descriptor = open(file(), O_RDONLY | O_CLOEXEC); descriptor >= 0) {
    const Range section = eh_frame_section_in(descriptor);
    source.section = {load_bias() + section.low, load_bias() + section.high};
    close(descriptor);
  }
  return source;
}

}  // namespace sigwalk::internal
