#undef SIGWALK_STATIC_TLS
#define SIGWALK_STATIC_TLS 1

#include "sigwalk/exact.h"
#include "tests/soak/unwinders.h"

namespace sigwalk::soak {

Trace unwind_with_static_tls(const Registers* start, void** pcs, std::size_t capacity) {
  return start != nullptr ? unwind(*start, pcs, capacity) : unwind(pcs, capacity);
}

Trace unwind_exactly(const Registers* start, void** pcs, std::size_t capacity) {
  return start != nullptr ? unwind(exact, *start, pcs, capacity) : unwind(exact, pcs, capacity);
}

}  // namespace sigwalk::soak
