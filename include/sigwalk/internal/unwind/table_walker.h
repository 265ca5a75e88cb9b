// Runs the loop on real memory, by tables. A table step needs more stack than a
// frame-pointer step. So for SMALL, and unlike in walker.h, the warm part of a walk
// has returned before the careful part begins.

#ifndef SIGWALK_INTERNAL_UNWIND_TABLE_WALKER_H_
#define SIGWALK_INTERNAL_UNWIND_TABLE_WALKER_H_

#include <ucontext.h>

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/stack_reader.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/internal/unwind/table_step.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

template <class Sink>
class TableWalker {
 public:
  TableWalker(TableSet& tables, Foreign foreign, Sink sink) noexcept
      : tables_(tables), sink_(sink), foreign_(foreign) {}

  // Starts in the function that this is inlined into, which has to keep a frame pointer.
  [[gnu::always_inline]] Trace run() noexcept {
    const Address fp = frame_address();
    return start_at_return(arch::stack_pointer(fp), fp) ? trace_ : finish();
  }

  [[gnu::always_inline]] Trace run(const Registers& start) noexcept {
    return start_at(start) ? trace_ : finish();
  }

  [[gnu::always_inline]] Trace run(const ucontext_t& context) noexcept {
    state_.others.given_context = &context;
    frame_ = arch::registers_of(context);
    return run(frame_);
  }

 private:
  [[gnu::noinline]] bool start_at_return(Address sp, Address fp) noexcept {
    return walk_warm({return_address(), sp, fp, 0, true}, sp);
  }

  [[gnu::noinline]] bool start_at(const Registers& start) noexcept {
    return walk_warm(start, frame_address());
  }

  // True if that was the whole walk. It works on copies, which stay in registers.
  [[gnu::always_inline]] bool walk_warm(Registers frame, Address own_sp) noexcept {
    frame.pc = arch::strip_signature(frame.pc);
    frame.sp = arch::strip_tag(frame.sp);
    own_sp_ = arch::strip_tag(own_sp);
    state_.traced = frame;
    const Stretch warm(StackReader::warm_end(foreign_, own_sp_, frame.sp));
    const TableStep step(tables_, state_);
    Sink sink = sink_;
    std::size_t depth = 0;
    const bool is_refused = !run_quickly(frame, warm, step, sink, depth);
    const auto stop = is_refused ? Sink::kRefusal : step.ends_plainly(frame);
    trace_ = {depth, stop.value_or(Stop{})};
    if (stop) return true;
    frame_ = frame;
    sink_ = sink;
    return false;
  }

  [[gnu::noinline]] Trace finish() noexcept {
    const Address first_sp = state_.traced.sp;
    SIGWALK_INTERNAL_UNFILLED StackReader reader(foreign_, own_sp_);
    reader.enter(first_sp);
    return run_carefully(frame_, first_sp, reader, TableStep(tables_, state_), sink_, trace_.depth);
  }

  TableSet& tables_;
  Sink sink_;
  Foreign foreign_;
  TableStep::State state_;
  Address own_sp_ = 0;
  // The last that the sink has had. With braces, as its constructor would bind lazily.
  Registers frame_{};
  Trace trace_{};
};

// `start` is nothing, Registers or a ucontext_t. Walks that skip get a loop of their own.
template <class Sink, class... Start>
[[gnu::always_inline]] inline Trace walk_by(TableSet& tables, Options options, Sink sink,
                                            const Start&... start) noexcept {
  if (options.skip == 0) return TableWalker(tables, options.foreign, sink).run(start...);
  return TableWalker(tables, options.foreign, SkippingSink(sink, options.skip)).run(start...);
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_TABLE_WALKER_H_
