// Turns a symbol into the name that its programmer knows.

#ifndef SIGWALK_LIB_PROFILE_DEMANGLE_H_
#define SIGWALK_LIB_PROFILE_DEMANGLE_H_

#include <string>

namespace sigwalk::internal::profile {

// For C++ and Rust. Any other symbol, or a damaged one, comes back as it is.
std::string demangled(const std::string& symbol);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_DEMANGLE_H_
