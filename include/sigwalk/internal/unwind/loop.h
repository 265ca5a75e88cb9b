// The one loop. It is pure: all memory comes through a Reader, so tests and
// fuzzers can put an array in place of the stack.
//
// A Reader has
//   View view()                                  what can be loaded now
//   optional<Stop> reach(address, size)          moves the view there, or says why not
//   Range stack_at(address)                      the known stack there, if any
//   void enter(sp)                               the walk goes on from an interrupted sp
// and a View has
//   bool holds(address)                          two words there can be loaded
//   Address load(address)                        after holds() or reach() only
// reach() spoils all earlier views.
//
// A Step turns a frame's registers into its caller's, or says why it cannot.
//
// Invariant PROGRESS: each step raises the stack pointer, save for a bounded
// number of moves to another stack. So every walk ends.

#ifndef SIGWALK_INTERNAL_UNWIND_LOOP_H_
#define SIGWALK_INTERNAL_UNWIND_LOOP_H_

#include <cstddef>
#include <type_traits>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class BufferSink {
 public:
  static constexpr Stop kRefusal = Stop::buffer_full;

  BufferSink(void** pcs, std::size_t capacity) noexcept
      : pcs_(pcs), capacity_(pcs != nullptr ? capacity : 0) {}

  [[gnu::always_inline]] bool accept(const Registers& frame, std::size_t& depth) const noexcept {
    if (SIGWALK_INTERNAL_UNLIKELY(depth == capacity_)) return false;
    pcs_[depth++] = pointer_to(frame.pc);
    return true;
  }

 private:
  void** pcs_;
  std::size_t capacity_;
};

template <class Visitor>
using IfVisitor = std::enable_if_t<std::is_invocable_v<Visitor&, const Frame&>>;

template <class Visitor>
class VisitorSink {
 public:
  static constexpr Stop kRefusal = Stop::visitor;

  explicit VisitorSink(Visitor& visitor) noexcept : visitor_(visitor) {}

  [[gnu::always_inline]] bool accept(const Registers& registers,
                                     std::size_t& depth) const noexcept {
    const Frame frame{pointer_to(registers.pc), registers.fp, registers.pc_is_return_address};
    ++depth;
    if constexpr (std::is_void_v<decltype(visitor_(frame))>) {
      visitor_(frame);
      return true;
    } else {
      return static_cast<bool>(visitor_(frame));
    }
  }

 private:
  Visitor& visitor_;
};

template <class Step, class Reader, class Sink>
[[gnu::always_inline]] inline Trace unwind_loop(Registers frame, Step& step, Reader& reader,
                                                const Sink& sink, std::size_t skip) noexcept {
  auto view = reader.view();
  Stop stop = Stop::end_of_chain;
  // Apart from the frames that count, so that those pay nothing for it.
  for (; SIGWALK_INTERNAL_UNLIKELY(skip != 0); --skip) {
    if (!step(frame, view, reader, stop)) return {0, stop};
  }
  std::size_t depth = 0;
  while (sink.accept(frame, depth)) {
    if (!step(frame, view, reader, stop)) return {depth, stop};
  }
  return {depth, Sink::kRefusal};
}

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_LOOP_H_
