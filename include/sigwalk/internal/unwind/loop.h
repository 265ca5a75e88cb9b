// The one loop. It is pure: all of the stack comes through a Reader, so tests and
// fuzzers can put an array in place of the stack.
//
// A Reader has
//   view()                  what can be read now; see View in memory/load.h
//   reach(address, size)    moves the view there, or returns the Stop that prevents it
//   peek(address, word)     reads one word without moving the view, or returns a Stop
//   stack_at(address)       the extent of the known stack there, if any
//   is_registered(address)  whether a user has said where the stack there ends
//   may_probe_foreign()     whether memory outside all known stacks and modules may be read
//   enter(sp)               says that the walk goes on from an interrupted sp
//   leave(sp)               says that the chain ends at the frame with this sp
//
// A Step turns a frame's registers into its caller's, in two ways:
//   quick(frame, stretch)             makes no call and loads from the Stretch alone;
//                                     false if it cannot
//   careful(frame, reader, switches)  always decides; returns a Stop if there is no caller
// It also has
//   begin(frame)                      takes note of a walk's first frame
//   prepare_process()                 does what careful steps need done once
//   prepare(frame)                    after quick() has failed, does what may let it go on, short
//   of
//                                     reading the stack; false if there is nothing to do
//   ends_plainly(frame)               the Stop that careful() would give without reading
//   run(frame, stretch, sink)         run_quickly() and then ends_plainly(), in the fastest
//                                     way that it knows; kUnfinished if neither ends the walk
//
// Invariant PROGRESS: each step raises the stack pointer, save for a bounded
// number of moves to another stack. So every walk ends.

#ifndef SIGWALK_INTERNAL_UNWIND_LOOP_H_
#define SIGWALK_INTERNAL_UNWIND_LOOP_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Hands the sink `frame` and its callers for as long as quick steps find them.
// False if the sink refused one.
template <class Stretch, class Step, class Sink>
[[gnu::always_inline]] inline bool run_quickly(Registers& frame, Stretch stretch, const Step& step,
                                               Sink& sink, std::size_t& depth) noexcept {
  // Two frames a turn: with half the taken branches, the processor can predict
  // the end of a chain twice as long.
  for (;;) {
    if (SIGWALK_INTERNAL_UNLIKELY(!sink.accept(frame, depth))) return false;
    if (SIGWALK_INTERNAL_UNLIKELY(!step.quick(frame, stretch))) return true;
    if (SIGWALK_INTERNAL_UNLIKELY(!sink.accept(frame, depth))) return false;
    if (SIGWALK_INTERNAL_UNLIKELY(!step.quick(frame, stretch))) return true;
  }
}

// The Stop of a walk that has work left for careful steps. No user sees it.
inline constexpr auto kUnfinished = static_cast<Stop>(-1);

// The start of a walk, where most walks spend all their time, and end.
template <class Stretch, class Step, class Sink>
[[gnu::always_inline]] inline Trace run_warm(Registers& frame, Stretch stretch, const Step& step,
                                             Sink& sink) noexcept {
  return step.run(frame, stretch, sink);
}

// The frames to skip come first, so the step's own loop need not look out for them.
template <class Stretch, class Step, class Sink>
[[gnu::always_inline]] inline Trace run_warm(Registers& frame, Stretch stretch, const Step& step,
                                             SkippingSink<Sink>& sink) noexcept {
  while (sink.skip_one()) {
    if (!step.quick(frame, stretch)) return {0, kUnfinished};
  }
  return step.run(frame, stretch, sink.inner());
}

// Goes on where run_warm() left a walk unfinished, from a `frame` that the sink has had.
template <class Stretch, class Step, class Sink>
[[gnu::always_inline]] inline Trace take_remaining_quick_steps(Registers& frame, Stretch stretch,
                                                               const Step& step, Sink& sink,
                                                               std::size_t depth) noexcept {
  do {
    while (step.quick(frame, stretch)) {
      if (!sink.accept(frame, depth)) return {depth, Sink::kRefusal};
    }
  } while (step.prepare(frame));
  return {depth, step.ends_plainly(frame).value_or(kUnfinished)};
}

// Goes on from a `frame` that the sink has had, of a walk that began at `first_sp`.
template <class Reader, class Step, class Sink>
[[gnu::always_inline]] inline Trace run_carefully(Registers frame, Address first_sp, Reader& reader,
                                                  Step step, Sink sink,
                                                  std::size_t depth) noexcept {
  StackSwitches switches(first_sp);
  for (;;) {
    Registers caller = frame;  // Only this copy has to live in memory.
    if (const auto stop = step.careful(caller, reader, switches)) {
      reader.leave(frame.sp);
      return {depth, *stop};
    }
    frame = caller;
    if (!run_quickly(frame, reader.view().stretch_from(frame.sp), step, sink, depth)) {
      return {depth, Sink::kRefusal};
    }
  }
}

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_LOOP_H_
