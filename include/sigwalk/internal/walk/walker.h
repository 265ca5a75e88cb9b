// Runs the loop of unwind/loop.h on real memory, for every kind of step.
//
// A walk has up to three stages, and most end in the first:
//
//   start           the warm part of the thread's own stack, by the step's fastest loop
//   walk_on         the same on any other stack that is known without a system call,
//                   and the quick steps that the fastest loop leaves out
//   walk_carefully  all else, with a StackReader, which can ask the kernel
//
// Real stacks are short, so the cost of starting counts as much as the cost of a frame.
// That is why the first stage calls nothing but a visitor: it then has few registers to save.
//
// Each stage has returned before the next begins, so for SMALL their frames do not add
// up. What passes between them waits in the Walker, in the caller's frame.

#ifndef SIGWALK_INTERNAL_WALK_WALKER_H_
#define SIGWALK_INTERNAL_WALK_WALKER_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/stack_reader.h"
#include "sigwalk/internal/memory/warm_stack.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

template <class Step, class Sink>
class Walker {
 public:
  [[gnu::always_inline]] Walker(Step step, ReadPolicy policy) noexcept
      : step_(step), policy_(policy) {}  // NOLINT(*.UninitializedObject): see the members.

  // Starts in the function that this is inlined into. Asking for that function's
  // frame address makes it keep a frame pointer, whatever the compiler's flags.
  [[gnu::always_inline]] Trace walk(Sink sink) noexcept {
    const Address fp = frame_address();
    return complete(start_at_return(sink, arch::stack_pointer(fp), fp));
  }

  [[gnu::always_inline]] Trace walk(Sink sink, const Registers& start) noexcept {
    return complete(start_at(sink, start));
  }

 private:
  [[gnu::always_inline]] Trace complete(Trace trace) noexcept {
    if (SIGWALK_INTERNAL_LIKELY(trace.stop != kUnfinished)) return trace;
    trace = walk_on(trace.depth);
    if (trace.stop != kUnfinished) return trace;
    // A first use takes much stack, so it comes before a reader exists.
    StackReader::prepare_thread();
    Step::prepare_process();
    return walk_carefully(trace.depth);
  }

  [[gnu::noinline]] Trace start_at_return(Sink sink, Address sp, Address fp) noexcept {
    return start(sink, {return_address(), sp, fp, 0, true}, sp);
  }

  [[gnu::noinline]] Trace start_at(Sink sink, const Registers& frame) noexcept {
    return start(sink, frame, frame_address());
  }

  [[gnu::always_inline]] Trace start(Sink sink, Registers frame, Address own_sp) noexcept {
    frame.pc = arch::strip_signature(frame.pc);
    frame.sp = arch::strip_tag(frame.sp);
    own_sp = arch::strip_tag(own_sp);
    own_sp_ = own_sp;
    first_sp_ = frame.sp;
    const Step step = step_;  // A copy stays in registers: a stored pc could alias a member.
    step.begin(frame);
    const Address end = warm_end_of_thread_stack(own_sp, frame.sp);
    warm_end_ = end;
    if (SIGWALK_INTERNAL_UNLIKELY(end <= frame.sp)) return keep({0, kUnfinished}, frame, sink);
    const Trace trace = run_warm(frame, Stretch(end), step, sink);
    return keep(trace, frame, sink);
  }

  [[gnu::noinline]] Trace walk_on(std::size_t depth) noexcept {
    const bool has_begun = first_sp_ < warm_end_;
    const Address end = has_begun ? warm_end_ : warm_end_elsewhere(policy_, own_sp_, first_sp_);
    const Step step = step_;
    Sink sink = sink_;
    Registers frame = frame_;
    if (!has_begun) {
      const Trace trace = run_warm(frame, Stretch(end), step, sink);
      if (SIGWALK_INTERNAL_LIKELY(trace.stop != kUnfinished)) return trace;
      depth = trace.depth;
    }
    const Trace trace = take_remaining_quick_steps(frame, Stretch(end), step, sink, depth);
    return keep(trace, frame, sink);
  }

  [[gnu::always_inline]] Trace keep(Trace trace, const Registers& frame, Sink sink) noexcept {
    if (SIGWALK_INTERNAL_UNLIKELY(trace.stop == kUnfinished)) {
      frame_ = frame;
      sink_ = sink;
    }
    return trace;
  }

  [[gnu::noinline]] Trace walk_carefully(std::size_t depth) noexcept {
    SIGWALK_INTERNAL_UNFILLED StackReader reader(policy_, own_sp_);
    reader.enter_first(first_sp_);
    return run_carefully(frame_, first_sp_, reader, step_, sink_, depth);
  }

  Step step_;
  ReadPolicy policy_;
  // Every walk would pay for initialising these, so each is set once it is needed.
  Address own_sp_;
  Address first_sp_;
  Address warm_end_;  // On the thread's stack. If it is not above first_sp_, start() did nothing.
  union {
    Sink sink_;
  };
  union {
    Registers frame_;  // The last that the walk has reached.
  };
};

// `start` is Registers, or nothing for the function that this is inlined into.
// Walks that skip get code of their own, so that the others pay nothing.
template <class Step, class Sink, class... Start>
[[gnu::always_inline]] inline Trace walk_by(Step step, Sink sink, Options options,
                                            const Start&... start) noexcept {
  const ReadPolicy policy{options.foreign, options.parked};
  if (options.skip == 0) return Walker<Step, Sink>(step, policy).walk(sink, start...);
  return Walker<Step, SkippingSink<Sink>>(step, policy).walk({sink, options.skip}, start...);
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_WALK_WALKER_H_
