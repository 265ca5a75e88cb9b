// The step by frame pointer:  pc' = [fp + 8],  sp' = fp + 16,  fp' = [fp].

#ifndef SIGWALK_INTERNAL_UNWIND_FRAME_POINTER_STEP_H_
#define SIGWALK_INTERNAL_UNWIND_FRAME_POINTER_STEP_H_

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class FramePointerStep {
 public:
  explicit FramePointerStep(StackSwitches& switches) noexcept : switches_(switches) {}

  template <class View, class Reader>
  [[gnu::always_inline]] bool operator()(Registers& frame, View& view, Reader& reader,
                                         Stop& stop) const noexcept {
    const Address link = arch::strip_tag(frame.fp);
    if (SIGWALK_INTERNAL_UNLIKELY(link < frame.sp || !view.holds(link) || link % kWordSize != 0)) {
      if (!could_be_record(link, frame.pc) || !switches_.may_follow(link, frame.sp, reader)) {
        stop = Stop::end_of_chain;
        return false;
      }
      if (const auto refusal = reader.reach(link, kRecordSize)) {
        stop = *refusal;
        return false;
      }
      view = reader.view();
    }
    frame.fp = view.load(link);
    frame.pc = arch::strip_signature(view.load(link + kWordSize));
    frame.sp = link + kRecordSize;
    frame.pc_is_return_address = true;
    if (SIGWALK_INTERNAL_LIKELY(frame.pc != 0)) return true;
    stop = Stop::end_of_chain;
    return false;
  }

 private:
  // Healthy chains end here, with no system call: in 0 or a small number from
  // libc, or in Boost.Context's copy of the return address.
  static constexpr bool could_be_record(Address link, Address pc) noexcept {
    return link >= kPageSize && link < arch::kAddressLimit && link % kWordSize == 0 && link != pc;
  }

  StackSwitches& switches_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_FRAME_POINTER_STEP_H_
