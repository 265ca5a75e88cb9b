// Runs the real loop on an ArrayMemory, and objects to any load that the reader
// has not allowed.

#ifndef SIGWALK_TESTS_UNIT_SUPPORT_ARRAY_READER_H_
#define SIGWALK_TESTS_UNIT_SUPPORT_ARRAY_READER_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/unwind/frame_pointer_step.h"
#include "sigwalk/internal/unwind/loop.h"
#include "tests/unit/support/array_memory.h"
#include "tests/unit/support/verdict.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// The Reader of unwind/loop.h, and its own view. Only one may exist at a time.
class ArrayReader {
 public:
  // A view spans at most `window` bytes, unless more are asked for.
  ArrayReader(const ArrayMemory& memory, std::size_t window, Verdict& verdict)
      : memory_(memory), window_(window), verdict_(verdict) {
    active = this;
  }
  ArrayReader(const ArrayReader&) = delete;
  ArrayReader& operator=(const ArrayReader&) = delete;
  ~ArrayReader() { active = nullptr; }

  // A warm walk starts with the stack pointer in view, and a cold one with nothing.
  template <class Sink>
  Trace walk(Registers frame, bool is_warm, Sink sink) {
    const Address first_sp = frame.sp;
    if (is_warm) reach(first_sp, 1);
    if (!run_quickly<ArrayReader>(frame, in_place_limit(first_sp), FramePointerStep(), sink)) {
      return {sink.depth(), Sink::kRefusal};
    }
    return run_carefully(frame, first_sp, *this, FramePointerStep(), sink);
  }

  [[nodiscard]] const std::vector<Address>& entered() const { return entered_; }
  [[nodiscard]] std::size_t reaches() const { return reaches_; }

  [[nodiscard]] const ArrayReader& view() const { return *this; }
  [[nodiscard]] Range stack_at(Address address) const { return memory_.stack_at(address); }
  void enter(Address sp) { entered_.push_back(sp); }

  std::optional<Stop> reach(Address address, std::size_t size) {
    ++reaches_;
    allowed_ = {};
    if (const auto stop = memory_.obstacle(address, size)) return stop;
    const Address end = lesser(end_of_like_pages(address), address + window_);
    allowed_ = {address, greater(end, address + size)};
    is_copy_ = memory_.access(address) == Access::copied;
    return std::nullopt;
  }

  static Address load_in_place(Address address) {
    active->verdict_.require(!active->is_copy_, "copied memory is not loaded in place");
    return active->load(address);
  }

  [[nodiscard]] bool holds(Address address, std::size_t size) const {
    return real_view().holds(address, size);
  }

  [[nodiscard]] Address in_place_limit(Address from) const {
    return real_view().in_place_limit(from);
  }

  [[nodiscard]] Address load(Address address) const {
    verdict_.require(address % kWordSize == 0, "loads are aligned");
    verdict_.require(
        allowed_.low <= address && address < allowed_.high && allowed_.high - address >= kWordSize,
        "loads stay in view");
    return memory_.word(address);
  }

 private:
  // The library's own arithmetic sets the loop's limits, so it is under test too.
  [[nodiscard]] View real_view() const {
    return is_copy_ ? View(allowed_, allowed_.low + kPageSize) : View(allowed_);
  }

  [[nodiscard]] Address end_of_like_pages(Address address) const {
    Address end = page_floor(address);
    while (memory_.access(end) == memory_.access(address) &&
           stack_at(end).low == stack_at(address).low) {
      end += kPageSize;
    }
    return end;
  }

  static inline const ArrayReader* active = nullptr;

  const ArrayMemory& memory_;
  std::size_t window_;
  Verdict& verdict_;
  Range allowed_;
  bool is_copy_ = false;
  std::vector<Address> entered_;
  std::size_t reaches_ = 0;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_TESTS_UNIT_SUPPORT_ARRAY_READER_H_
