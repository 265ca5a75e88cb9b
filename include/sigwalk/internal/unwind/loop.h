// The one loop. It is pure: all memory comes through a Reader, so tests and
// fuzzers can put an array in place of the stack.
//
// A Reader has
//   view()                  what can be read now; see View in memory/load.h
//   reach(address, size)    moves the view there, or returns the Stop that prevents it
//   load_in_place(address)  static; for what a view's in_place_limit() covers
//   stack_at(address)       the extent of the known stack there, if any
//   enter(sp)               says that the walk goes on from an interrupted sp
//
// A Step turns a frame's registers into its caller's, in two ways:
//   quick<Reader>(frame, limit)       makes no call, and loads only pairs of words that
//                                     start in [frame.sp, limit); false if it cannot
//   careful(frame, reader, switches)  always decides; returns a Stop if there is no caller
// and ends_plainly(frame) is the Stop that careful() would give without reading.
//
// Invariant PROGRESS: each step raises the stack pointer, save for a bounded
// number of moves to another stack. So every walk ends.

#ifndef SIGWALK_INTERNAL_UNWIND_LOOP_H_
#define SIGWALK_INTERNAL_UNWIND_LOOP_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Hands the sink `frame` and its callers for as long as quick steps find them.
// False if the sink refused one.
template <class Reader, class Step, class Sink>
[[gnu::always_inline]] inline bool run_quickly(Registers& frame, Address limit, const Step& step,
                                               Sink& sink) noexcept {
  do {
    if (SIGWALK_INTERNAL_UNLIKELY(!sink.accept(frame))) return false;
  } while (SIGWALK_INTERNAL_LIKELY(step.template quick<Reader>(frame, limit)));
  return true;
}

// Goes on from a `frame` that the sink has had, of a walk that began at `first_sp`.
template <class Reader, class Step, class Sink>
[[gnu::always_inline]] inline Trace run_carefully(Registers frame, Address first_sp, Reader& reader,
                                                  const Step& step, Sink sink) noexcept {
  StackSwitches switches(first_sp);
  for (;;) {
    Registers caller = frame;  // Only this copy has to live in memory.
    if (const auto stop = step.careful(caller, reader, switches)) return {sink.depth(), *stop};
    frame = caller;
    if (!run_quickly<Reader>(frame, reader.view().in_place_limit(frame.sp), step, sink)) {
      return {sink.depth(), Sink::kRefusal};
    }
  }
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_LOOP_H_
