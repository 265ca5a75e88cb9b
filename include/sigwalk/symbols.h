// From an address to a function's name, and to its module. Needs the compiled library.
//
//   char name[256];
//   if (sigwalk::symbolize(frame.instruction(), name, sizeof name) != 0) {
//     // name is, say, "shop::Cart::total".
//   }
//
// Both functions are async-signal-safe from the first call, keep errno, and take any address. They
// need up to 3 KiB of stack, and may hold one file descriptor while they run.

#ifndef SIGWALK_SYMBOLS_H_
#define SIGWALK_SYMBOLS_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sigwalk/internal/config.h"

namespace sigwalk {

// Stores the name of the function or variable at `pc`, cut to fit and terminated, and returns the
// length of what it stored. That is 0 if there is no name, or if the module's file has been
// replaced since it was loaded. For a return address, pass `pc - 1`.
//
// A C++ name is qualified, and has no parameters or template arguments. The few that cannot be
// demangled are stored as they are.
SIGWALK_INTERNAL_EXPORT std::size_t symbolize(const void* pc, char* name,
                                              std::size_t size) noexcept;

struct ModuleInfo {
  std::uintptr_t load_bias;  // Subtract it from an address to get the one that addr2line takes.
  char build_id[136];        // In hexadecimal, terminated. Empty if the module has none.
};

// The executable or shared object that has `address`. Its path is stored, cut to fit and
// terminated; `size` may be 0. The path is absolute, unless it is the vDSO's name.
SIGWALK_INTERNAL_EXPORT std::optional<ModuleInfo> module_at(const void* address, char* path,
                                                            std::size_t size) noexcept;

}  // namespace sigwalk

#endif  // SIGWALK_SYMBOLS_H_
