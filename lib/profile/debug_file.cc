#include "lib/profile/debug_file.h"

#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <memory>

#include <elfutils/libdwelf.h>

#include "lib/errors.h"
#include "lib/profile/module_file.h"

namespace sigwalk::internal::profile {
namespace {

namespace fs = std::filesystem;

// The link's checksum counts only where there is no build id, since tools rewrite debug files.
bool is_debug_file(int file, std::string_view build_id, GElf_Word link_crc) {
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file, ELF_C_READ_MMAP, nullptr), elf_end);
  if (!elf) return false;
  if (!build_id.empty()) return build_id_of(elf.get()) == build_id;
  std::size_t size = 0;
  const char* const bytes = elf_rawfile(elf.get(), &size);
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes), size) == link_crc;
}

// It looks where GDB does, beside the module as named and as its symbolic links resolve.
int follow_link(const fs::path& module, const char* link, std::string_view build_id,
                GElf_Word link_crc, char** debug_path) {
  std::error_code ignored;
  for (const fs::path& path : {module, fs::canonical(module, ignored)}) {
    const fs::path name = link != nullptr ? link : path.filename() += ".debug";
    const fs::path folder = path.parent_path();
    for (const fs::path& candidate : {folder / name, folder / ".debug" / name,
                                      "/usr/lib/debug" / folder.relative_path() / name}) {
      if (fs::equivalent(candidate, module, ignored)) continue;
      const int file = open_regular_file(candidate);
      if (file < 0) continue;
      if (is_debug_file(file, build_id, link_crc)) {
        *debug_path = strdup(candidate.c_str());
        return file;
      }
      close(file);
    }
  }
  return -1;
}

}  // namespace

std::string_view build_id_of(Elf* elf) {
  const void* bytes = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
  return {static_cast<const char*>(bytes), size > 0 ? static_cast<std::size_t>(size) : 0};
}

int find_local_debug_file(Dwfl_Module* module, void** user_data, const char* module_name,
                          Dwarf_Addr base, const char* path, const char* link, GElf_Word link_crc,
                          char** debug_path) {
  int file = dwfl_build_id_find_debuginfo(module, user_data, module_name, base, path, link,
                                          link_crc, debug_path);
  if (file >= 0 || path == nullptr) return file;
  // No exception may pass through libdw.
  attempt([&] {
    GElf_Addr bias = 0;
    file = follow_link(path, link, build_id_of(dwfl_module_getelf(module, &bias)), link_crc,
                       debug_path);
    return std::error_code();
  });
  return file;
}

}  // namespace sigwalk::internal::profile
