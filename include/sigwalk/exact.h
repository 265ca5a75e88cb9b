// Exact stack traces, through code that has no frame pointers. Header-only, with no set-up.
//
//   void on_signal(int, siginfo_t*, void* context) {
//     void* pcs[64];
//     sigwalk::Trace trace =
//         sigwalk::unwind(sigwalk::exact, *static_cast<ucontext_t*>(context), pcs, 64);
//     // trace.stop == sigwalk::Stop::root if the trace is proven complete.
//   }
//
// These take what the functions of unwind.h take, and are async-signal-safe from the first call
// as those are. They need up to 3 KiB of stack. Each rule is read from the module's .eh_frame when
// a walk first needs it, so libraries may be loaded and unloaded at any time.

#ifndef SIGWALK_EXACT_H_
#define SIGWALK_EXACT_H_

#include <ucontext.h>

#include <cstddef>

#include "sigwalk/code_registration.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/internal/walk/by_rules.h"
#include "sigwalk/types.h"
#include "sigwalk/unwind.h"

namespace sigwalk {

struct Exact {
  SIGWALK_INTERNAL_HIDDEN explicit Exact() = default;
};

// As the first argument of unwind() or walk(), it selects unwind rules.
// NOLINTNEXTLINE(readability-identifier-naming): a tag, named as std::nothrow is.
SIGWALK_INTERNAL_HIDDEN inline constexpr Exact exact{};

#pragma GCC visibility push(hidden)
inline namespace SIGWALK_INTERNAL_TLS_KIND {

[[gnu::always_inline]] inline Trace unwind(Exact, void** pcs, std::size_t capacity,
                                           Options options = {}) noexcept {
  return internal::walk_by_rules(*internal::no_tables.get(), options,
                                 internal::BufferSink(pcs, capacity));
}

inline Trace unwind(Exact, const Registers& registers, void** pcs, std::size_t capacity,
                    Options options = {}) noexcept {
  return internal::walk_by_rules(*internal::no_tables.get(), options,
                                 internal::BufferSink(pcs, capacity), registers);
}

inline Trace unwind(Exact, const ucontext_t& context, void** pcs, std::size_t capacity,
                    Options options = {}) noexcept {
  return internal::walk_by_rules(*internal::no_tables.get(), options,
                                 internal::BufferSink(pcs, capacity), context);
}

template <class Visitor, class = internal::IfVisitor<Visitor>>
[[gnu::always_inline]] inline Trace walk(Exact, Visitor&& visitor, Options options = {}) noexcept {
  return internal::walk_by_rules(*internal::no_tables.get(), options,
                                 internal::VisitorSink(&visitor));
}

template <class Visitor, class = internal::IfVisitor<Visitor>>
Trace walk(Exact, const Registers& registers, Visitor&& visitor, Options options = {}) noexcept {
  return internal::walk_by_rules(*internal::no_tables.get(), options,
                                 internal::VisitorSink(&visitor), registers);
}

template <class Visitor, class = internal::IfVisitor<Visitor>>
Trace walk(Exact, const ucontext_t& context, Visitor&& visitor, Options options = {}) noexcept {
  return internal::walk_by_rules(*internal::no_tables.get(), options,
                                 internal::VisitorSink(&visitor), context);
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
#pragma GCC visibility pop

}  // namespace sigwalk

#endif  // SIGWALK_EXACT_H_
