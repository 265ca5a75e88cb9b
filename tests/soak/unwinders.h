// unwind() with each kind of TLS, which takes a translation unit each, and by `exact`.

#ifndef SIGWALK_TESTS_SOAK_UNWINDERS_H_
#define SIGWALK_TESTS_SOAK_UNWINDERS_H_

#include <cstddef>

#include "sigwalk/types.h"

namespace sigwalk::soak {

// A null `start` walks from the caller.
Trace unwind_with_static_tls(const Registers* start, void** pcs, std::size_t capacity);
Trace unwind_with_table_tls(const Registers* start, void** pcs, std::size_t capacity);
Trace unwind_exactly(const Registers* start, void** pcs, std::size_t capacity);

}  // namespace sigwalk::soak

#endif  // SIGWALK_TESTS_SOAK_UNWINDERS_H_
