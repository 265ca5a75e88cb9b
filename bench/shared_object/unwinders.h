// The pair of harness/unwinders.h, built into a shared object.

#ifndef SIGWALK_BENCH_SHARED_OBJECT_UNWINDERS_H_
#define SIGWALK_BENCH_SHARED_OBJECT_UNWINDERS_H_

#include "bench/harness/call_chain.h"

namespace sigwalk::bench {

Unwinder unchecked_in_shared_object();
Unwinder sigwalk_in_shared_object();

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_SHARED_OBJECT_UNWINDERS_H_
