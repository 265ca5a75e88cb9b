#include "bench/shared_object/unwinders.h"

#include "bench/harness/unwinders.h"

static_assert(!SIGWALK_STATIC_TLS, "build this file with -fPIC");

namespace sigwalk::bench {

Unwinder unchecked_in_shared_object() { return kUnwindUnchecked; }
Unwinder sigwalk_in_shared_object() { return unwind_by_default; }

}  // namespace sigwalk::bench
