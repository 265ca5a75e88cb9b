// Runs the loop on real memory.

#ifndef SIGWALK_INTERNAL_UNWIND_WALKER_H_
#define SIGWALK_INTERNAL_UNWIND_WALKER_H_

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/stack_reader.h"
#include "sigwalk/internal/unwind/frame_pointer_step.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

// In each function, `guides` are what the Step needs beside StackSwitches.

template <class Step, class Sink, class... Guides>
[[gnu::always_inline]] inline Trace walk_stack(Registers start, Address own_sp, Sink sink,
                                               Options options, const Guides&... guides) noexcept {
  start.pc = arch::strip_signature(start.pc);
  start.sp = arch::strip_tag(start.sp);
  StackReader reader(options.foreign);
  reader.open(arch::strip_tag(own_sp), start.sp);
  StackSwitches switches(start.sp);
  Step step(switches, guides...);
  return unwind_loop(start, step, reader, sink, options.skip);
}

template <class Step, class Sink, class... Guides>
[[gnu::noinline]] Trace walk_from(const Registers& start, Sink sink, Options options,
                                  const Guides&... guides) noexcept {
  return walk_stack<Step>(start, address_of(__builtin_frame_address(0)), sink, options, guides...);
}

template <class Step, class Sink, class... Guides>
[[gnu::noinline]] Trace walk_from_return(void* fp, Sink sink, Options options,
                                         const Guides&... guides) noexcept {
  const Address sp = address_of(__builtin_dwarf_cfa());
  const Registers caller{address_of(__builtin_return_address(0)), sp, address_of(fp), 0, true};
  return walk_stack<Step>(caller, sp, sink, options, guides...);
}

// Starts in the function that this is inlined into. Asking for that function's
// frame address makes it keep a frame pointer, whatever the compiler's flags.
template <class Step, class Sink, class... Guides>
[[gnu::always_inline]] inline Trace walk_from_here(Sink sink, Options options,
                                                   const Guides&... guides) noexcept {
  const Trace trace = walk_from_return<Step>(__builtin_frame_address(0), sink, options, guides...);
  asm volatile("");  // A tail call would drop that function's frame.
  return trace;
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_WALKER_H_
