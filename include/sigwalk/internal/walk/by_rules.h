// Gives a RuleStep its state for the length of a walk.

#ifndef SIGWALK_INTERNAL_WALK_BY_RULES_H_
#define SIGWALK_INTERNAL_WALK_BY_RULES_H_

#include <ucontext.h>

#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/internal/unwind/rule_step.h"
#include "sigwalk/internal/unwind/trail_step.h"
#include "sigwalk/internal/walk/walker.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

// Those of the caller of the function that this is inlined into.
// NOLINTNEXTLINE(modernize-use-noexcept): see frame_address().
[[gnu::always_inline, gnu::nothrow]] inline Registers callers_registers() {
  return {return_address(), address_of(__builtin_dwarf_cfa()), load_word(frame_address()), 0, true};
}

// `start` is as for walk_by().
template <class Sink, class... Start>
[[gnu::always_inline]] inline Trace walk_by_rules(TableSet& tables, Options options, Sink sink,
                                                  const Start&... start) noexcept {
  SIGWALK_INTERNAL_UNFILLED RuleStep::State state(tables, nullptr);
  return walk_by(RuleStep(tables, state), sink, options, start...);
}

template <class Sink>
[[gnu::always_inline]] inline Trace walk_by_rules(TableSet& tables, Options options, Sink sink,
                                                  const ucontext_t& context) noexcept {
  SIGWALK_INTERNAL_UNFILLED RuleStep::State state(tables, &context);
  state.anchor.frame = arch::registers_of(context);
  return walk_by(RuleStep(tables, state), sink, options, state.anchor.frame);
}

// The same by rules on demand, for a TraceCache.
template <class Sink, class... Start>
[[gnu::always_inline]] inline Trace walk_by_trails(Trails& trails, Options options, Sink sink,
                                                   const Start&... start) noexcept {
  SIGWALK_INTERNAL_UNFILLED RuleStep::State state(*no_tables.get(), nullptr);
  return walk_by(TrailStep(*no_tables.get(), state, trails), sink, options, start...);
}

template <class Sink>
[[gnu::always_inline]] inline Trace walk_by_trails(Trails& trails, Options options, Sink sink,
                                                   const ucontext_t& context) noexcept {
  SIGWALK_INTERNAL_UNFILLED RuleStep::State state(*no_tables.get(), &context);
  state.anchor.frame = arch::registers_of(context);
  return walk_by(TrailStep(*no_tables.get(), state, trails), sink, options, state.anchor.frame);
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_WALK_BY_RULES_H_
