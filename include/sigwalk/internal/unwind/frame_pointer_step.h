// The step by frame pointer:  pc' = [fp + 8],  sp' = fp + 16,  fp' = [fp].

#ifndef SIGWALK_INTERNAL_UNWIND_FRAME_POINTER_STEP_H_
#define SIGWALK_INTERNAL_UNWIND_FRAME_POINTER_STEP_H_

#include <cstddef>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/unwind/frame_record.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/sprint.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class FramePointerStep {
 public:
  [[gnu::always_inline]] static void begin(const Registers&) noexcept {}
  [[gnu::always_inline]] static void prepare_process() noexcept {}
  [[gnu::always_inline]] static bool prepare(const Registers&) noexcept { return false; }

  template <class Stretch, class Sink>
  [[gnu::always_inline]] static Trace run(Registers& frame, Stretch stretch, Sink& sink) noexcept {
    return sprint(frame, stretch, sink);
  }

  template <class Stretch>
  [[gnu::always_inline]] static bool quick(Registers& frame, Stretch stretch) noexcept {
    const Address link = arch::strip_tag(frame.fp);
    // Tested apart, so that each is a branch and none adds to the loads' latency.
    if (SIGWALK_INTERNAL_UNLIKELY(link >= stretch.limit())) return false;
    if (SIGWALK_INTERNAL_UNLIKELY(link % kWordSize != 0)) return false;
    if (SIGWALK_INTERNAL_UNLIKELY(link < frame.sp)) return false;
    return move_up(frame, link, stretch);
  }

  // Healthy chains end here: in 0 or a small number from libc, or in
  // Boost.Context's copy of the return address.
  static std::optional<Stop> ends_plainly(const Registers& frame) noexcept {
    const Address link = arch::strip_tag(frame.fp);
    if (link < kPageSize || link >= arch::kAddressLimit || link % kWordSize != 0 ||
        link == frame.pc) {
      return Stop::end_of_chain;
    }
    return std::nullopt;
  }

  template <class Reader>
  [[gnu::always_inline]] static std::optional<Stop> careful(Registers& frame, Reader& reader,
                                                            StackSwitches& switches) noexcept {
    if (const auto stop = ends_plainly(frame)) return stop;
    const Address link = arch::strip_tag(frame.fp);
    if (link < frame.sp || !reader.view().holds(link, kRecordSize)) {
      if (!switches.may_follow(link, frame.sp, reader)) return Stop::end_of_chain;
      if (const auto stop = reader.reach(link, kRecordSize)) return stop;
    }
    if (!move_up(frame, link, reader.view())) return Stop::end_of_chain;
    return std::nullopt;
  }

 private:
  template <class Memory>
  [[gnu::always_inline]] static bool move_up(Registers& frame, Address record,
                                             const Memory& memory) noexcept {
    frame.sp = record + kRecordSize;
    return load_record(frame, record, memory);
  }
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_FRAME_POINTER_STEP_H_
