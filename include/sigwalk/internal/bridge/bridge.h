// What Sampler's and Handshake's inline functions hand to the compiled library.

#ifndef SIGWALK_INTERNAL_BRIDGE_BRIDGE_H_
#define SIGWALK_INTERNAL_BRIDGE_BRIDGE_H_

#include <ucontext.h>

#include <csignal>
#include <cstddef>

#include "sigwalk/collector.h"
#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/unwind_tables.h"
#include "sigwalk/version.h"

namespace sigwalk::internal {

// sigwalk's state is per module. With these, the compiled library uses its caller's.
struct ModuleHooks {
  Trace (*unwind)(const UnwindTables* tables, const ucontext_t& context, void** pcs,
                  std::size_t capacity, Foreign foreign) noexcept;
  Trace (*unwind_here)(const UnwindTables& tables, void** pcs, std::size_t capacity) noexcept;
  bool (*defer_signal)(const siginfo_t& info, ucontext_t& context) noexcept;
  bool (*is_deferring)() noexcept;
  std::size_t sample_stack;  // The bytes that a walk by `unwind` needs, with the calls to reach it.
};

inline namespace SIGWALK_INTERNAL_TLS_KIND {

SIGWALK_INTERNAL_SIZED inline ModuleHooks module_hooks() noexcept {
  SIGWALK_INTERNAL_REQUIRE_ABI();
  // SMALL holds only where functions are inlined.
#ifdef __NO_INLINE__
  constexpr std::size_t kSampleStack = 12 << 10;
#else
  constexpr std::size_t kSampleStack = 3 << 10;
#endif
  return {
      [](const UnwindTables* tables, const ucontext_t& context, void** pcs, std::size_t capacity,
         Foreign foreign) noexcept {
        return tables != nullptr ? sigwalk::unwind(*tables, context, pcs, capacity, {0, foreign})
                                 : sigwalk::unwind(context, pcs, capacity, {0, foreign});
      },
      [](const UnwindTables& tables, void** pcs, std::size_t capacity) noexcept {
        return sigwalk::unwind(tables, pcs, capacity);
      },
      sigwalk::defer_signal, []() noexcept { return deferrals->find() != nullptr; }, kSampleStack};
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND

}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_BRIDGE_BRIDGE_H_
