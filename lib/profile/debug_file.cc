#include "lib/profile/debug_file.h"

#include <zlib.h>

#include <filesystem>

#include <elfutils/libdwelf.h>

#include "lib/errors.h"
#include "lib/profile/module_file.h"
#include "lib/profile/text.h"

namespace sigwalk::internal::profile {
namespace {

namespace fs = std::filesystem;

constexpr char kDebugFolder[] = "/usr/lib/debug";

ElfFile open_if_built_as(const fs::path& path, std::string_view build_id) {
  ElfFile file(path);
  if (file.build_id() != build_id) return {};
  return file;
}

ElfFile find_by_build_id(std::string_view build_id) {
  if (build_id.empty()) return {};
  const std::string name = hexadecimal(build_id).insert(2, "/") + ".debug";
  return open_if_built_as(fs::path(kDebugFolder) / ".build-id" / name, build_id);
}

// The link's checksum counts only where there is no build id, since tools rewrite debug files.
bool is_debug_file(const ElfFile& file, std::string_view build_id, GElf_Word link_crc) {
  if (!build_id.empty()) return file.build_id() == build_id;
  const std::string_view bytes = file.bytes();
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()) == link_crc;
}

// It looks where GDB does, beside the module as named and as its symbolic links resolve.
ElfFile follow_link(const ElfFile& module) {
  GElf_Word link_crc = 0;
  const char* const link = dwelf_elf_gnu_debuglink(module.elf(), &link_crc);
  std::error_code ignored;
  for (const fs::path& path : {module.path(), fs::canonical(module.path(), ignored)}) {
    const fs::path name = link != nullptr ? link : path.filename() += ".debug";
    const fs::path folder = path.parent_path();
    for (const fs::path& candidate :
         {folder / name, folder / ".debug" / name, kDebugFolder / folder.relative_path() / name}) {
      if (fs::equivalent(candidate, module.path(), ignored)) continue;
      ElfFile file(candidate);
      if (file && is_debug_file(file, module.build_id(), link_crc)) return file;
    }
  }
  return {};
}

}  // namespace

ElfFile find_debug_file(const ElfFile& module) {
  if (ElfFile file = find_by_build_id(module.build_id())) return file;
  return follow_link(module);
}

ElfFile find_common_debug_file(ElfFile& file) {
  const std::string_view link = file.section(".gnu_debugaltlink");
  const std::size_t path_size = link.find('\0');
  if (path_size == std::string_view::npos) return {};
  const std::string_view build_id = link.substr(path_size + 1);
  if (ElfFile common = find_by_build_id(build_id)) return common;
  std::error_code ignored;
  const fs::path folder = fs::canonical(file.path(), ignored).parent_path();
  return open_if_built_as(folder / link.substr(0, path_size), build_id);
}

int find_local_debug_file(Dwfl_Module* module, void**, const char*, Dwarf_Addr, const char* path,
                          const char*, GElf_Word, char**) {
  int descriptor = -1;
  // No exception may pass through libdw.
  attempt([&] {
    GElf_Addr bias = 0;
    const ElfFile file = find_debug_file({path, dwfl_module_getelf(module, &bias)});
    if (file) descriptor = open_regular_file(file.path());
    return std::error_code();
  });
  return descriptor;
}

std::string hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const char byte : bytes) digits += formatted("%02x", byte & 0xff);
  return digits;
}

}  // namespace sigwalk::internal::profile
