// The pair that most cases compare. Each Unwinder makes one call to a function
// that is not inlined, as a user of a library would. They are hidden, so that a
// shared object runs copies of its own.

#ifndef SIGWALK_BENCH_HARNESS_UNWINDERS_H_
#define SIGWALK_BENCH_HARNESS_UNWINDERS_H_

#include <cstddef>

#include <sigwalk/sigwalk.h>

#include "bench/harness/frame_record.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::bench {

// The least that a frame-pointer unwinder can do. It faults on a bad link.
[[gnu::noinline]] inline std::size_t unchecked_loop(void** pcs, std::size_t capacity) {
  const auto* frame = static_cast<const FrameRecord*>(__builtin_frame_address(0));
  std::size_t depth = 0;
  for (; depth < capacity && frame != nullptr; frame = frame->caller) {
    pcs[depth++] = frame->return_address;
  }
  return depth;
}

// Makes an Unwinder of a function whose trace starts in its caller.
template <auto kWalk>
std::size_t unwind_with(void** pcs, std::size_t capacity) {
  const std::size_t depth = kWalk(pcs, capacity);
  asm volatile("");  // A tail call would drop this frame.
  return depth;
}

inline constexpr auto kUnwindUnchecked = unwind_with<unchecked_loop>;

inline std::size_t unwind_by_default(void** pcs, std::size_t capacity) {
  return sigwalk::unwind(pcs, capacity).depth;
}

}  // namespace sigwalk::bench
#pragma GCC visibility pop

#endif  // SIGWALK_BENCH_HARNESS_UNWINDERS_H_
