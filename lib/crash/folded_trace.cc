#include "lib/crash/folded_trace.h"

#include <algorithm>
#include <iterator>

namespace sigwalk::internal {

void FoldedTrace::add(Address instruction) noexcept {
  if (size_ != 0 && lines_[size_ - 1].kind == TraceLine::Kind::repeated) {
    TraceLine& fold = lines_[size_ - 1];
    if (lines_[size_ - 1 - fold.period + fold.value % fold.period].value == instruction) {
      ++fold.value;
      return;
    }
  }
  if (size_ == std::size(lines_)) keep_last(kCopies * kMaxPeriod);
  lines_[size_++] = {instruction, TraceLine::Kind::frame, 0};
  for (std::size_t period = 1; period <= kMaxPeriod && kCopies * period <= size_; ++period) {
    if (!ends_with_copies(period)) continue;
    const std::size_t folded = (kCopies - 1) * period;
    size_ -= folded;
    lines_[size_++] = {folded, TraceLine::Kind::repeated, static_cast<std::uint32_t>(period)};
    return;
  }
}

bool FoldedTrace::ends_with_copies(std::size_t period) const noexcept {
  for (std::size_t i = size_ - 1; i >= size_ - (kCopies - 1) * period; --i) {
    if (lines_[i].kind != TraceLine::Kind::frame || !(lines_[i] == lines_[i - period]))
      return false;
  }
  return true;
}

void FoldedTrace::keep_last(std::size_t count) noexcept {
  if (size_ <= kHead + 1 + count) return;
  const std::size_t first_kept = size_ - count;
  std::uint64_t frames = 0;
  for (std::size_t i = kHead; i < first_kept; ++i) frames += lines_[i].frames();
  lines_[kHead] = {frames, TraceLine::Kind::left_out, 0};
  std::copy(lines_ + first_kept, lines_ + size_, lines_ + kHead + 1);
  size_ = kHead + 1 + count;
}

}  // namespace sigwalk::internal
