// Finds the file that a module was loaded from, or a debug file that was split from it.
//
// Any path may lead to another file by now: a package may have been upgraded, or the process may
// have changed its directory. So paths are only hints. A file is believed if it has the module's
// build id or, where there is none, the inode that the kernel has mapped.

#ifndef SIGWALK_LIB_SYMBOLS_MODULE_FILE_H_
#define SIGWALK_LIB_SYMBOLS_MODULE_FILE_H_

#include <optional>
#include <string_view>

#include "lib/os/text.h"
#include "lib/symbols/elf_file.h"
#include "sigwalk/internal/modules/module.h"

namespace sigwalk::internal {

// As ElfFile::symbol_at(), for a loaded module and a real address.
std::optional<std::string_view> symbol_in_file_of(const Module& module, Address address,
                                                  Room room) noexcept;

void path_of(const Module& module, Text& path) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SYMBOLS_MODULE_FILE_H_
