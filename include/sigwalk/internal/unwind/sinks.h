// Where the loop puts frames. A Sink has accept(frame), which returns false to
// end the walk with kRefusal, and depth().

#ifndef SIGWALK_INTERNAL_UNWIND_SINKS_H_
#define SIGWALK_INTERNAL_UNWIND_SINKS_H_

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

  [[gnu::always_inline]] bool accept(const Registers& frame) noexcept {
    if (SIGWALK_INTERNAL_UNLIKELY(depth_ == capacity_)) return false;
    pcs_[depth_++] = pointer_to(frame.pc);
    return true;
  }

  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }

 private:
  void** pcs_;
  std::size_t capacity_;
  std::size_t depth_ = 0;
};

template <class Visitor>
using IfVisitor = std::enable_if_t<std::is_invocable_v<Visitor&, const Frame&>>;

template <class Visitor>
class VisitorSink {
 public:
  static constexpr Stop kRefusal = Stop::visitor;

  explicit VisitorSink(Visitor* visitor) noexcept : visitor_(visitor) {}

  [[gnu::always_inline]] bool accept(const Registers& registers) noexcept {
    const Frame frame{pointer_to(registers.pc), registers.fp, registers.pc_is_return_address};
    ++depth_;
    if constexpr (std::is_void_v<decltype((*visitor_)(frame))>) {
      (*visitor_)(frame);
      return true;
    } else {
      return static_cast<bool>((*visitor_)(frame));
    }
  }

  [[nodiscard]] std::size_t depth() const noexcept { return depth_; }

 private:
  Visitor* visitor_;
  std::size_t depth_ = 0;
};

// Drops the first frames.
template <class Sink>
class SkippingSink {
 public:
  static constexpr Stop kRefusal = Sink::kRefusal;

  SkippingSink(Sink sink, std::size_t skip) noexcept : sink_(sink), skip_(skip) {}

  [[gnu::always_inline]] bool accept(const Registers& frame) noexcept {
    if (SIGWALK_INTERNAL_LIKELY(skip_ == 0)) return sink_.accept(frame);
    --skip_;
    return true;
  }

  [[nodiscard]] std::size_t depth() const noexcept { return sink_.depth(); }

 private:
  Sink sink_;
  std::size_t skip_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_SINKS_H_
