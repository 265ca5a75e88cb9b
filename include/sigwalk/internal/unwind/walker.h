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
                                    Foreign foreign, Step step, Sink sink,
                                    std::size_t depth) noexcept {
  SIGWALK_INTERNAL_UNFILLED StackReader reader(foreign, own_sp);
  reader.enter(first_sp);
  return run_carefully(frame, first_sp, reader, step, sink, depth);
}

// A warm walk of a healthy stack ends here, and never builds a reader.
template <class Step, class Sink>
[[gnu::always_inline]] inline Trace start_walk(Registers frame, Address own_sp, Foreign foreign,
                                               Step step, Sink sink) noexcept {
  frame.pc = arch::strip_signature(frame.pc);
  frame.sp = arch::strip_tag(frame.sp);
  own_sp = arch::strip_tag(own_sp);
  const Address first_sp = frame.sp;
  const Stretch warm(StackReader::warm_end(foreign, own_sp, first_sp));
  std::size_t depth = 0;
  if (!run_quickly(frame, warm, step, sink, depth)) return {depth, Sink::kRefusal};
  if (const auto stop = step.ends_plainly(frame)) return {depth, *stop};
  StackReader::prepare_thread();
  // A copy, so that the original stays in registers.
  return finish_walk(Registers(frame), first_sp, own_sp, foreign, step, sink, depth);
}

template <class Step, class Sink>
[[gnu::noinline]] Trace walk_from_registers(const Registers& start, Foreign foreign, Step step,
                                            Sink sink) noexcept {
  return start_walk(start, frame_address(), foreign, step, sink);
}

template <class Step, class Sink>
[[gnu::noinline]] Trace walk_from_return(Address sp, Address fp, Foreign foreign, Step step,
                                         Sink sink) noexcept {
  return start_walk({return_address(), sp, fp, 0, true}, sp, foreign, step, sink);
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
  const Address fp = frame_address();
  const Address sp = arch::stack_pointer(fp);
  const Trace trace = options.skip == 0 ? walk_from_return(sp, fp, options.foreign, step, sink)
                                        : walk_from_return(sp, fp, options.foreign, step,
                                                           SkippingSink(sink, options.skip));
  asm volatile("");  // A tail call would drop that function's frame.
  return trace;
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_WALKER_H_
