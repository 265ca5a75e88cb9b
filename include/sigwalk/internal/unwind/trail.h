// The frames of an earlier walk, kept so that the next need only check them.
//
// A quick step depends on the frame's pc, sp and fp, and on one or two words of the stack. Its rule
// is that of a permanent module, and so never changes. Suppose that a walk comes to the same frame
// as the earlier one did, and that all the words which that one loaded from there on are still the
// same. Then so is the rest of the trace, whatever has happened in between. A plain walk learns
// where each word is from the word before. Here all the places are known, so no load waits for
// another.
//
// Without frame pointers, fp is a register like any other, and what functions save of it changes
// all the time. So it is compared only where a later step depends on it.

#ifndef SIGWALK_INTERNAL_UNWIND_TRAIL_H_
#define SIGWALK_INTERNAL_UNWIND_TRAIL_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/rules/short_rule.h"
#include "sigwalk/types.h"

namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// Not hidden, since a member of a hidden type would hide TraceCache.
struct Trail {
  struct Frame {
    Address pc;
    Address fp;            // Set only with kNeedsFp.
    std::int32_t pc_slot;  // Where pc was loaded from, counted from the stretch's end.
    std::uint32_t rule;    // The ShortRule that led here from the callee, and kNeedsFp.
  };

  // Says that the frames further out depend on fp. No rule has this bit.
  SIGWALK_INTERNAL_HIDDEN static constexpr std::uint32_t kNeedsFp = 2;
  // As a pc_slot, it follows the last frame. It lies below all that a walk may load.
  SIGWALK_INTERNAL_HIDDEN static constexpr std::int32_t kNoSlot = INT32_MIN;
  SIGWALK_INTERNAL_HIDDEN static constexpr std::size_t kSize = 128;

  std::uint64_t key;  // Of the stretch and the module that the frames are good for; 0 for none.
  // The walk's first frame came from no slot, so it is not among the others.
  Address start_pc;
  Address start_sp;
  Address start_fp;
  bool reaches_start;  // False if inner frames were left out.
  bool reaches_root;
  Frame frames[kSize];  // Outermost first.
};

#pragma GCC visibility push(hidden)

// One walk's use of a trail. It checks the old frames from the outermost inward. It notes the new
// ones at the far end of the array, since their place is not known until they have joined the old.
class TrailEdit {
 public:
  // Whether slots can be counted from `end` for a walk that starts at `sp`.
  [[gnu::always_inline]] static bool spans(Address sp, Address end) noexcept {
    return sp < end && end - sp <= INT32_MAX;
  }

  // The old frames were found in a stretch with the same end, and this one spans `sp`.
  template <class Stretch>
  [[gnu::always_inline]] TrailEdit(Trail& trail, Stretch stretch, Address sp) noexcept
      : trail_(trail), end_(stretch.end()), old_(trail.frames), new_(top()) {
    // Two frames a turn, as in run_quickly().
    // NOLINTNEXTLINE(misc-redundant-expression)
    while (pass_one(stretch, sp) && pass_one(stretch, sp)) continue;
    goal_ = innermost_old_sp();
  }

  // Takes note of the walk's first frame. True if that was the last walk's too, and all the old
  // frames have passed: there is then nothing new.
  [[gnu::always_inline]] bool start(Address pc, Address sp, Address fp) noexcept {
    if (old_->pc_slot == Trail::kNoSlot && old_ != trail_.frames && trail_.reaches_start &&
        trail_.start_pc == pc && trail_.start_sp == sp && trail_.start_fp == fp) {
      return true;
    }
    trail_.start_pc = pc;
    trail_.start_sp = sp;
    trail_.start_fp = fp;
    trail_.reaches_start = true;
    return false;
  }

  // Takes note of a step by `rule` from a frame that had `fp`, to `caller`.
  [[gnu::always_inline]] void step(Address fp, ShortRule rule, const Registers& caller) noexcept {
    if (SIGWALK_INTERNAL_UNLIKELY(rule.from_fp())) depend_on(fp);
    // If they do not all fit, the inner ones go, since they change the most. One place is kept for
    // kNoSlot.
    if (SIGWALK_INTERNAL_UNLIKELY(new_ - old_ <= 1)) {
      new_ = top();
      trail_.reaches_start = false;
    }
    --new_;
    new_->pc = caller.pc;
    new_->pc_slot = static_cast<std::int32_t>(caller.sp - rule.pc_depth() - end_);
    new_->rule = static_cast<std::uint32_t>(rule.bits);
  }

  // If the last step has led to one of the old frames, puts the new ones after it.
  [[gnu::always_inline]] bool try_to_join(const Registers& frame) noexcept {
    if (SIGWALK_INTERNAL_LIKELY(frame.sp < goal_)) return false;
    for (; goal_ < frame.sp; goal_ = innermost_old_sp()) --old_;
    if (goal_ != frame.sp || old_[-1].pc != frame.pc) return false;
    if ((old_[-1].rule & Trail::kNeedsFp) != 0) {
      if (old_[-1].fp != frame.fp) return false;
      depend_on(frame.fp);
    }
    move_new_frames(old_ - 1);  // That one now comes from another callee.
    return true;
  }

  // Keeps the new frames alone. Unless the last is the root, a walk may go on from it and its `fp`.
  [[gnu::always_inline]] void end_without_joining(Address fp, bool is_root) noexcept {
    trail_.reaches_root = is_root;
    if (!is_root) depend_on(fp);
    move_new_frames(trail_.frames);
  }

  // After a true start() or try_to_join(), the rest of the trace is so many old frames.
  [[nodiscard, gnu::always_inline]] std::size_t reused() const noexcept {
    return static_cast<std::size_t>(old_ - trail_.frames);
  }

  // Its fp is good only where a later step depends on it.
  [[nodiscard, gnu::always_inline]] Registers registers_of(
      const Trail::Frame& frame) const noexcept {
    return {frame.pc, pc_slot_of(frame) + ShortRule{frame.rule}.pc_depth(), frame.fp, 0, true};
  }

 private:
  [[nodiscard, gnu::always_inline]] Trail::Frame* top() const noexcept {
    return trail_.frames + Trail::kSize;
  }

  [[nodiscard, gnu::always_inline]] Address pc_slot_of(const Trail::Frame& frame) const noexcept {
    return end_ + static_cast<Address>(frame.pc_slot);
  }

  [[nodiscard, gnu::always_inline]] Address innermost_old_sp() const noexcept {
    return old_ != trail_.frames ? registers_of(old_[-1]).sp : UINTPTR_MAX;
  }

  // LIVE: it loads nothing from below `sp`.
  template <class Stretch>
  [[gnu::always_inline]] bool pass_one(Stretch stretch, Address sp) noexcept {
    if (SIGWALK_INTERNAL_UNLIKELY(old_->pc_slot < static_cast<std::intptr_t>(sp - end_)))
      return false;
    const Address pc = arch::strip_signature(stretch.load(pc_slot_of(*old_)));
    if (SIGWALK_INTERNAL_UNLIKELY(pc != old_->pc)) return false;
    if (SIGWALK_INTERNAL_UNLIKELY((old_->rule & Trail::kNeedsFp) != 0)) {
      asm volatile("" ::: "memory");  // Or the usual path would keep values for this one.
      const Address gap = ShortRule{old_->rule}.fp_gap();
      const Address fp_slot = pc_slot_of(*old_) - gap;
      if (gap != 0 && (fp_slot < sp || stretch.load(fp_slot) != old_->fp)) return false;
    }
    ++old_;
    return true;
  }

  // Marks the last frame that was noted, and its callees back to the step that loaded fp.
  [[gnu::always_inline]] void depend_on(Address fp) noexcept {
    for (Trail::Frame* frame = new_; frame != top(); ++frame) {
      frame->fp = fp;
      frame->rule |= Trail::kNeedsFp;
      if (ShortRule{frame->rule}.fp_gap() != 0) break;
    }
  }

  [[gnu::always_inline]] void move_new_frames(Trail::Frame* to) noexcept {
    for (; new_ != top(); ++new_, ++to) {
      *to = *new_;
      asm volatile("" ::: "memory");  // Or this would call memmove, which may be bound lazily.
    }
    to->pc_slot = Trail::kNoSlot;
  }

  Trail& trail_;
  Address end_;
  Trail::Frame*
      old_;  // The frames before it have passed the check, and still lie ahead of the walk.
  Trail::Frame* new_;  // The last that was noted.
  Address goal_;       // What innermost_old_sp() gives.
};

#pragma GCC visibility pop
}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_UNWIND_TRAIL_H_
