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
};

inline namespace SIGWALK_INTERNAL_TLS_KIND {

SIGWALK_INTERNAL_SIZED inline ModuleHooks module_hooks() noexcept {
  SIGWALK_INTERNAL_REQUIRE_ABI();
  return {[](const UnwindTables* tables, const ucontext_t& context, void** pcs,
             std::size_t capacity, Foreign foreign) noexcept {
            return tables != nullptr
                       ? sigwalk::unwind(*tables, context, pcs, capacity, {0, foreign})
                       : sigwalk::unwind(context, pcs, capacity, {0, foreign});
          },
          [](const UnwindTables& tables, void** pcs, std::size_t capacity) noexcept {
            return sigwalk::unwind(tables, pcs, capacity);
          },
          sigwalk::defer_signal, []() noexcept { return deferrals->find() != nullptr; }};
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND

}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_BRIDGE_BRIDGE_H_
