// Cold caches on demand.

#ifndef SIGWALK_BENCH_HARNESS_CACHE_SWEEP_H_
#define SIGWALK_BENCH_HARNESS_CACHE_SWEEP_H_

namespace sigwalk::bench {

// Reads twice as much memory as the last-level cache holds. Unlike flushing the
// stack's lines, that also displaces page tables, TLB entries and the kernel's data.
void sweep_caches();

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_CACHE_SWEEP_H_
