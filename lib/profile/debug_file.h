// Finds the files that a module's debug information was moved into.

#ifndef SIGWALK_LIB_PROFILE_DEBUG_FILE_H_
#define SIGWALK_LIB_PROFILE_DEBUG_FILE_H_

#include <string>
#include <string_view>

#include <elfutils/libdwfl.h>

#include "lib/profile/elf_file.h"

namespace sigwalk::internal::profile {

// By the module's build id or its .gnu_debuglink.
ElfFile find_debug_file(const ElfFile& module);

// The file into which dwz moved what `file` has in common with others.
ElfFile find_common_debug_file(ElfFile& file);

// A find_debuginfo for Dwfl_Callbacks. libdw's own would ask the servers in DEBUGINFOD_URLS, which
// may take minutes, and only a change to the host's environment would stop it.
int find_local_debug_file(Dwfl_Module* module, void** user_data, const char* module_name,
                          Dwarf_Addr base, const char* path, const char* link, GElf_Word link_crc,
                          char** debug_path);

// In lower case.
std::string hexadecimal(std::string_view bytes);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DEBUG_FILE_H_
