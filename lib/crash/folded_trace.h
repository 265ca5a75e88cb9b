// A trace of any depth in a few lines. Recursion is folded as the frames come, and of what is still
// too long the middle is left out: the two ends say where it failed and how it began.

#ifndef SIGWALK_LIB_CRASH_FOLDED_TRACE_H_
#define SIGWALK_LIB_CRASH_FOLDED_TRACE_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"

namespace sigwalk::internal {

struct TraceLine {
  enum class Kind : std::uint32_t {
    frame,     // `value` is its instruction.
    repeated,  // `value` more frames go on repeating the `period` before them.
    left_out,  // `value` frames.
  };

  [[nodiscard]] std::uint64_t frames() const noexcept { return kind == Kind::frame ? 1 : value; }

  bool operator==(const TraceLine& other) const noexcept {
    return value == other.value && kind == other.kind && period == other.period;
  }

  std::uint64_t value;
  Kind kind;
  std::uint32_t period;
};

class FoldedTrace {
 public:
  static constexpr std::size_t kHead = 100;
  static constexpr std::size_t kTail = 50;
  static constexpr std::size_t kMaxPeriod = 40;

  void add(Address instruction) noexcept;

  // Afterwards there are at most kHead + 1 + kTail lines.
  void finish() noexcept { keep_last(kTail); }

  [[nodiscard]] const TraceLine* begin() const noexcept { return lines_; }
  [[nodiscard]] const TraceLine* end() const noexcept { return lines_ + size_; }

 private:
  // Twice in a row is common, and no shorter when folded.
  static constexpr std::size_t kCopies = 3;

  [[nodiscard]] bool ends_with_copies(std::size_t period) const noexcept;
  void keep_last(std::size_t count) noexcept;

  TraceLine lines_[kHead + 2 * kCopies * kMaxPeriod] = {};
  std::size_t size_ = 0;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_FOLDED_TRACE_H_
