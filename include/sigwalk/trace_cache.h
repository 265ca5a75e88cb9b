// Exact traces for those who take one at every malloc or lock. Header-only, with no set-up.
//
//   thread_local sigwalk::TraceCache cache;
//
//   void* pcs[256];
//   sigwalk::Trace trace = cache.unwind(sigwalk::exact, pcs, 256);
//
// Such a trace differs from the last in a few frames. The cache walks those, and only checks the
// rest.

#ifndef SIGWALK_TRACE_CACHE_H_
#define SIGWALK_TRACE_CACHE_H_

#include <ucontext.h>

#include <cstddef>

#include "sigwalk/exact.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/internal/unwind/trail_step.h"
#include "sigwalk/internal/walk/by_rules.h"
#include "sigwalk/types.h"
#include "sigwalk/unwind.h"

namespace sigwalk {
inline namespace SIGWALK_INTERNAL_REVISION {

// Each unwind() gives the trace and the Stop that sigwalk::unwind() would, with the same promises.
// Use a cache on one thread at a time; that thread's signal handlers may use it too. It takes 6
// KiB, is constant-initialised and needs no destructor, so a thread_local one has no guard.
class TraceCache {
 public:
  SIGWALK_INTERNAL_HIDDEN constexpr TraceCache() noexcept = default;
  TraceCache(const TraceCache&) = delete;
  TraceCache& operator=(const TraceCache&) = delete;

  // All are inlined, since their code depends on the including file's kind of TLS.

  [[gnu::always_inline]] Trace unwind(Exact, void** pcs, std::size_t capacity,
                                      Options options = {}) noexcept {
    return internal::walk_by_trails(trails_, options, internal::BufferSink(pcs, capacity));
  }

  [[gnu::always_inline]] Trace unwind(Exact, const Registers& registers, void** pcs,
                                      std::size_t capacity, Options options = {}) noexcept {
    return internal::walk_by_trails(trails_, options, internal::BufferSink(pcs, capacity),
                                    registers);
  }

  [[gnu::always_inline]] Trace unwind(Exact, const ucontext_t& context, void** pcs,
                                      std::size_t capacity, Options options = {}) noexcept {
    return internal::walk_by_trails(trails_, options, internal::BufferSink(pcs, capacity), context);
  }

  // By frame pointers these are the plain walks, since checking a frame costs as much as finding
  // it. NOLINTBEGIN(readability-convert-member-functions-to-static)

  [[gnu::always_inline]] Trace unwind(void** pcs, std::size_t capacity,
                                      Options options = {}) noexcept {
    return sigwalk::unwind(pcs, capacity, options);
  }

  [[gnu::always_inline]] Trace unwind(const Registers& registers, void** pcs, std::size_t capacity,
                                      Options options = {}) noexcept {
    return sigwalk::unwind(registers, pcs, capacity, options);
  }

  [[gnu::always_inline]] Trace unwind(const ucontext_t& context, void** pcs, std::size_t capacity,
                                      Options options = {}) noexcept {
    return sigwalk::unwind(context, pcs, capacity, options);
  }
  // NOLINTEND(readability-convert-member-functions-to-static)

 private:
  internal::Trails trails_{};
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk

#endif  // SIGWALK_TRACE_CACHE_H_
