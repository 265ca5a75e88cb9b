// The step by unwind rules, for a walk that starts by following a trail. Where the trail ends, it
// goes on as any other walk by rules.

#ifndef SIGWALK_INTERNAL_UNWIND_TRAIL_STEP_H_
#define SIGWALK_INTERNAL_UNWIND_TRAIL_STEP_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/rules/short_rule.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/rule_step.h"
#include "sigwalk/internal/unwind/trail.h"
#include "sigwalk/internal/words.h"
#include "sigwalk/types.h"

namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// What a TraceCache holds. All zeros is an empty one. Only a walk and its thread's handlers can
// meet here, so both atomics are relaxed.
struct Trails {
  // A stack address of the walk that is using the rest, or 0. Signal fences keep that use between
  // the two stores to this.
  std::atomic<Address> user;
  // The walks since the last that reused much. It orders nothing.
  std::atomic<std::uint32_t> poor_walks;
  std::uint32_t last_used;
  // Many loops allocate at two places in turn, and each would undo the other's trail. Two places
  // hardly ever have the same stack pointer, so that tells them apart.
  Trail both[2];
};

#pragma GCC visibility push(hidden)

class TrailStep : public RuleStep {
 public:
  TrailStep(TableSet& tables, State& state, Trails& trails) noexcept
      : RuleStep(tables, state), trails_(&trails) {}

  template <class Stretch, class Sink>
  [[gnu::always_inline]] Trace run(Registers& frame, Stretch stretch, Sink& sink) const noexcept {
    if (SIGWALK_INTERNAL_UNLIKELY(!TrailEdit::spans(frame.sp, stretch.end()) || is_resting() ||
                                  !borrow())) {
      return RuleStep::run(frame, stretch, sink);
    }
    Trail& trail = trail_for(frame.sp);
    const std::uint64_t key = stretch.end() + module_stamp();
    if (SIGWALK_INTERNAL_UNLIKELY(trail.key != key)) forget(trail);
    // If a handler jumps out of this walk, the trail may be half changed, and must have no key.
    trail.key = 0;
    fence();
    const Trace trace = follow(trail, frame, stretch, sink);
    fence();
    trail.key = key;
    fence();
    trails_->user.store(0, std::memory_order_relaxed);
    return trace;
  }

 private:
  // A module's own code counts as permanent for it, though it may be unloaded while a cache that it
  // has used lives on. Its successor may have the same addresses, but not the same moment of first
  // use. This orders nothing: if two threads set it at once, the loser's trail is merely forgotten.
  static inline std::atomic<std::uint64_t> first_use{0};

  [[gnu::always_inline]] static std::uint64_t module_stamp() noexcept {
    std::uint64_t stamp = first_use.load(std::memory_order_relaxed);
    if (SIGWALK_INTERNAL_UNLIKELY(stamp == 0)) {
      stamp = scramble(arch::ticks() + address_of(&first_use)) | 1;
      first_use.store(stamp, std::memory_order_relaxed);
    }
    return stamp;
  }

  [[gnu::always_inline]] static void fence() noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  [[gnu::always_inline]] static void forget(Trail& trail) noexcept {
    trail.frames[0].pc_slot = Trail::kNoSlot;
  }

  // Noting a frame costs half as much as the step itself. So for as long as little is reused, only
  // 8 walks in 128 try.
  [[nodiscard, gnu::always_inline]] bool is_resting() const noexcept {
    const std::uint32_t walks = trails_->poor_walks.load(std::memory_order_relaxed);
    trails_->poor_walks.store(walks + 1, std::memory_order_relaxed);
    return walks % 128 >= 8;
  }

  // False if this walk has interrupted the user. Two live walks cannot have their state at one
  // address, so a user with this walk's address was left by a jump.
  [[nodiscard, gnu::always_inline]] bool borrow() const noexcept {
    const Address user = trails_->user.load(std::memory_order_relaxed);
    if (SIGWALK_INTERNAL_UNLIKELY(user != 0 && user != address_of(state_))) return false;
    trails_->user.store(address_of(state_), std::memory_order_relaxed);
    fence();
    return true;
  }

  [[nodiscard, gnu::always_inline]] Trail& trail_for(Address sp) const noexcept {
    trails_->last_used ^= trails_->both[trails_->last_used].start_sp != sp ? 1U : 0U;
    Trail* trail = &trails_->both[trails_->last_used];
    asm("" : "+r"(trail));  // Or GCC works the address out anew at each use.
    return *trail;
  }

  template <class Stretch, class Sink>
  [[gnu::always_inline]] Trace follow(Trail& trail, Registers& frame, Stretch stretch,
                                      Sink& sink) const noexcept {
    std::size_t depth = 0;
    if (SIGWALK_INTERNAL_UNLIKELY(!sink.accept(frame, depth))) return {depth, Sink::kRefusal};
    TrailEdit edit(trail, stretch, frame.sp);
    ShortRule rule{};
    for (bool has_joined = edit.start(key_of(frame), frame.sp, frame.fp); !has_joined;) {
      const Address fp = frame.fp;
      if (SIGWALK_INTERNAL_UNLIKELY(!quick(*cache_, key_of(frame), frame, stretch, rule))) {
        const Stop stop = stop_of_run(frame);
        edit.end_without_joining(fp, stop == Stop::root);
        return {depth, stop};
      }
      edit.step(fp, rule, frame);
      has_joined = edit.try_to_join(frame);
      if (!has_joined && SIGWALK_INTERNAL_UNLIKELY(!sink.accept(frame, depth))) {
        edit.end_without_joining(frame.fp, false);
        return {depth, Sink::kRefusal};
      }
    }
    if (edit.reused() > depth / 2) trails_->poor_walks.store(0, std::memory_order_relaxed);
    if (SIGWALK_INTERNAL_UNLIKELY(!copy_reused(edit, trail, sink, depth)))
      return {depth, Sink::kRefusal};
    if (SIGWALK_INTERNAL_LIKELY(trail.reaches_root)) return {depth, Stop::root};

    frame = edit.registers_of(trail.frames[0]);
    // A trail grows only inward. If it could be longer by now, the next walk starts it afresh.
    if (Registers next = frame; quick(*cache_, key_of(next), next, stretch, rule)) forget(trail);
    return {depth, kUnfinished};
  }

  // False if the sink refused one.
  template <class Sink>
  [[gnu::always_inline]] static bool copy_reused(const TrailEdit& edit, const Trail& trail,
                                                 Sink& sink, std::size_t& depth) noexcept {
    std::size_t left = edit.reused();
    if (SIGWALK_INTERNAL_UNLIKELY(left < 4 || !sink.has_room(left, depth))) {
      while (left != 0) {
        if (!sink.accept(edit.registers_of(trail.frames[--left]), depth)) return false;
      }
      return true;
    }
    // The count changes from walk to walk, and so would the branches of a loop for the remainder.
    // Instead the last four overlap those before them.
    std::size_t at = depth;
    for (const Trail::Frame* end = trail.frames + left; end > trail.frames + 4; end -= 4, at += 4) {
      put_four(edit, end - 4, sink, at);
    }
    depth += left;
    put_four(edit, trail.frames, sink, depth - 4);
    return true;
  }

  template <class Sink>
  [[gnu::always_inline]] static void put_four(const TrailEdit& edit, const Trail::Frame* frames,
                                              Sink& sink, std::size_t at) noexcept {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < 4; ++i) sink.put(edit.registers_of(frames[3 - i]), at + i);
  }

  Trails* trails_;
};

#pragma GCC visibility pop
}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal

#endif  // SIGWALK_INTERNAL_UNWIND_TRAIL_STEP_H_
