// Finds the file that a module's debug information was split into.

#ifndef SIGWALK_LIB_PROFILE_DEBUG_FILE_H_
#define SIGWALK_LIB_PROFILE_DEBUG_FILE_H_

#include <string_view>

#include <elfutils/libdwfl.h>

namespace sigwalk::internal::profile {

// A find_debuginfo for Dwfl_Callbacks. libdw's own would ask the servers in DEBUGINFOD_URLS, which
// may take minutes, and only a change to the host's environment would stop it.
int find_local_debug_file(Dwfl_Module* module, void** user_data, const char* module_name,
                          Dwarf_Addr base, const char* path, const char* link, GElf_Word link_crc,
                          char** debug_path);

// The bytes; empty if it has none.
std::string_view build_id_of(Elf* elf);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DEBUG_FILE_H_
