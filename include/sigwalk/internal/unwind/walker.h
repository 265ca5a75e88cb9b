// Runs the loop on real memory.

#ifndef SIGWALK_INTERNAL_UNWIND_WALKER_H_
#define SIGWALK_INTERNAL_UNWIND_WALKER_H_

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/stack_reader.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

template <class Step, class Sink>
[[gnu::noinline]] Trace finish_walk(const Registers& frame, Address first_sp, Address own_sp,
                                    Foreign foreign, Step step, const Sink& sink) noexcept {
  StackReader reader(foreign, own_sp);
  reader.enter(first_sp);
  return run_carefully(frame, first_sp, reader, step, sink);
}

// A warm walk of a healthy stack ends here, and never builds a reader.
template <class Step, class Sink>
[[gnu::always_inline]] inline Trace start_walk(Registers frame, Address own_sp, Foreign foreign,
                                               Step step, Sink sink) noexcept {
  frame.pc = arch::strip_signature(frame.pc);
  frame.sp = arch::strip_tag(frame.sp);
  own_sp = arch::strip_tag(own_sp);
  const Address first_sp = frame.sp;
  const Address limit = StackReader::warm_limit(foreign, own_sp, first_sp);
  if (!run_quickly<StackReader>(frame, limit, step, sink)) return {sink.depth(), Sink::kRefusal};
  if (const auto stop = step.ends_plainly(frame)) return {sink.depth(), *stop};
  // Copies, so that the originals stay in registers.
  return finish_walk(Registers(frame), first_sp, own_sp, foreign, step, Sink(sink));
}

template <class Step, class Sink>
[[gnu::noinline]] Trace walk_from_registers(const Registers& start, Foreign foreign, Step step,
                                            const Sink& sink) noexcept {
  return start_walk(start, address_of(__builtin_frame_address(0)), foreign, step, sink);
}

template <class Step, class Sink>
[[gnu::noinline]] Trace walk_from_return(void* fp, Foreign foreign, Step step,
                                         const Sink& sink) noexcept {
  const Address sp = address_of(__builtin_dwarf_cfa());
  const Registers caller{address_of(__builtin_return_address(0)), sp, address_of(fp), 0, true};
  return start_walk(caller, sp, foreign, step, sink);
}

// Walks that skip get a loop of their own, so that the others pay nothing.
template <class Step, class Sink>
[[gnu::always_inline]] inline Trace walk_from(const Registers& start, Options options, Step step,
                                              Sink sink) noexcept {
  if (options.skip == 0) return walk_from_registers(start, options.foreign, step, sink);
  return walk_from_registers(start, options.foreign, step, SkippingSink(sink, options.skip));
}

// Starts in the function that this is inlined into. Asking for that function's
// frame address makes it keep a frame pointer, whatever the compiler's flags.
template <class Step, class Sink>
[[gnu::always_inline]] inline Trace walk_from_here(Options options, Step step, Sink sink) noexcept {
  void* const fp = __builtin_frame_address(0);
  const Trace trace = options.skip == 0 ? walk_from_return(fp, options.foreign, step, sink)
                                        : walk_from_return(fp, options.foreign, step,
                                                           SkippingSink(sink, options.skip));
  asm volatile("");  // A tail call would drop that function's frame.
  return trace;
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_WALKER_H_
