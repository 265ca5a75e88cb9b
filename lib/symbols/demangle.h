#ifndef SIGWALK_LIB_SYMBOLS_DEMANGLE_H_
#define SIGWALK_LIB_SYMBOLS_DEMANGLE_H_

#include <string_view>

#include "lib/os/text.h"

namespace sigwalk::internal {

// Replaces the contents of `name` with the symbol's qualified C++ name, as c++filt spells it but
// without parameters, template arguments and a clone's suffix. Any other symbol is stored as it is.
// So is one whose name refers back to an earlier part of itself, such as a conversion to a class of
// the same namespace: to follow that, all the parts that were passed over would have to be kept.
// Async-signal-safe.
void demangle(std::string_view symbol, Text& name) noexcept;

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SYMBOLS_DEMANGLE_H_
