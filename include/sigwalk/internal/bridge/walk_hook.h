// sigwalk's state is per module. With this, a crash report sees the stacks and the generated code
// that its caller's module has registered.

#ifndef SIGWALK_INTERNAL_BRIDGE_WALK_HOOK_H_
#define SIGWALK_INTERNAL_BRIDGE_WALK_HOOK_H_

#include <ucontext.h>

#include "sigwalk/exact.h"
#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/config.h"

namespace sigwalk::internal {

// It starts from `context`, or if that is null from `registers`.
using WalkHook = Trace (*)(const ucontext_t* context, const Registers& registers,
                           Callback<void(const Frame&)> visit) noexcept;

inline namespace SIGWALK_INTERNAL_TLS_KIND {

SIGWALK_INTERNAL_HIDDEN inline Trace walk_for_library(const ucontext_t* context,
                                                      const Registers& registers,
                                                      Callback<void(const Frame&)> visit) noexcept {
  return context != nullptr ? sigwalk::walk(exact, *context, visit)
                            : sigwalk::walk(exact, registers, visit);
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND

}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_BRIDGE_WALK_HOOK_H_
