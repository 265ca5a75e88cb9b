// Guesses the caller of a module's code that has no rule and may keep no frame pointer, as much
// hand-written assembly does.
//
// The return address is somewhere above the stack pointer. The guess is the first word there that
// follows a call which can have led to such code, and from which rules lead on to the root. A large
// frame may hold such a word from an earlier call, and takes long to search, so the places that an
// epilogue or a register points to go first.

#ifndef SIGWALK_INTERNAL_UNWIND_GUESS_CALLER_H_
#define SIGWALK_INTERNAL_UNWIND_GUESS_CALLER_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/rules/short_rule.h"
#include "sigwalk/internal/unwind/apply_rule.h"
#include "sigwalk/internal/unwind/call_sites.h"
#include "sigwalk/internal/unwind/frame_pointer_step.h"
#include "sigwalk/internal/unwind/register_file.h"
#include "sigwalk/internal/unwind/rule_finder.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

// A frame record says nothing of the stack pointer where it may lie anywhere in its frame, and
// so `caller` has only a lower bound. But its rule says how far above sp its own record is.
inline void raise_stack_pointer(Registers& caller, ShortRule rule) noexcept {
  if (!arch::kHasLinkRegister || rule.size() == 0 || rule.from_fp() || rule.fp_gap() == 0) return;
  const Address sp = arch::strip_tag(caller.fp) - (rule.size() - rule.pc_depth() - rule.fp_gap());
  if (sp < arch::kAddressLimit) caller.sp = greater(caller.sp, sp);
}

template <class Reader>
class CallerGuess {
 public:
  CallerGuess(RuleFinder& rules, const Anchor& anchor, Reader& reader) noexcept
      : rules_(rules), anchor_(anchor), reader_(reader), sites_(rules) {}

  // False, with `frame` as it was, if the frame pointer is as good a guess.
  [[gnu::always_inline]] bool find(Registers& frame) noexcept {
    // Where libc has no rules, every trace ends with a guess from a return address.
    using Effort = ModuleFinder::Effort;
    rules_.modules().meet_all(frame.pc_is_return_address ? Effort::little : Effort::all);
    if (arch::kHasLinkRegister) return !frame.pc_is_return_address && try_link_register(frame);
    const Address record = record_of(frame);
    // Code that makes calls and has a frame record at hand has most likely made it. And the
    // first frame of a fiber returns to a made-up address, with other memory above it.
    if (frame.pc_is_return_address && (record != 0 || !sites_.follows_call(frame.pc))) return false;
    Address end = frame.sp + (frame.pc_is_return_address ? kReachOfCaller : kReachOfLeaf);
    if (record != 0) end = lesser(end, record);
    if (const Range stack = reader_.stack_at(frame.sp); !stack.empty())
      end = lesser(end, stack.high);
    return search(frame, end);
  }

 private:
  // OpenBLAS keeps 32 KiB of buffers in a kernel's frame. The other is less since a libc without
  // rules, as musl often is, has every trace end in a vain search.
  static constexpr std::size_t kReachOfLeaf = 64 << 10;
  static constexpr std::size_t kReachOfCaller = 2 << 10;
  static constexpr std::size_t kLargestFrames = 8 << 20;
  static constexpr int kMaxCalls = 128;
  static constexpr int kCheckedCalls = 8;
  static constexpr std::size_t kSavedRegisters = 16 * kWordSize;
  static constexpr int kConvincingFrames = 24;

  // How well rules bear out a candidate.
  enum class Support { none, weak, strong };

  // Where the frame pointer points, if that looks like a frame record; or else 0.
  [[gnu::noinline]] Address record_of(const Registers& frame) noexcept {
    const Address link = arch::strip_tag(frame.fp);
    Address pc = 0;
    if (link - frame.sp >= kReachOfLeaf || read_word(reader_, link + kWordSize, pc)) return 0;
    pc = arch::strip_signature(pc);
    return sites_.follows_call(pc) || is_in_generated_code(pc, link) ? link : 0;
  }

  // Where the next epilogue in the code would find its return address; 0 if there is none nearby.
  // A subroutine without a frame, called by more such code, leaves it to its caller's epilogue.
  [[gnu::noinline]] Address slot_by_epilogue(const Registers& frame) noexcept {
    Address top = 0;
    const bool has_call_on_top = !read_word(reader_, frame.sp, top) && sites_.follows_call(top);
    // If nothing has been pushed yet, the return address is on top, and the search starts there.
    if (has_call_on_top && sites_.function_start(top - 1) != 0) return 0;
    const std::size_t size = sites_.popped_by_next_epilogue(has_call_on_top ? top : frame.pc);
    return size != 0 ? frame.sp + (has_call_on_top ? kWordSize : 0) + size : 0;
  }

  // The first from `slot` on that is near the stack pointer, or near what may be an earlier one: a
  // function that aligns a large frame keeps that in a register.
  [[gnu::noinline]] Address next_likely_slot(Address slot, Address sp, Address end) noexcept {
    if (slot < sp + kReachOfCaller) return slot;
    Address next = end;
    for (std::size_t number = 0; number < arch::kDwarfRegisters; ++number) {
      Address value = 0;
      if (!anchor_.get(number, reader_, value)) break;
      if (value % kWordSize == 0 && value + kSavedRegisters > slot)
        next = lesser(next, greater(slot, value));
    }
    return next;
  }

  // Takes the first candidate with strong support, or failing that the first with any.
  [[gnu::always_inline]] bool search(Registers& frame, Address end) noexcept {
    const Address lowest = frame.sp;
    const Address fp = frame.fp;
    Support best = Support::none;
    int calls = 0;
    Address last_word = 0;  // That was turned down. A recursion leaves many alike.
    enum { by_epilogue, likely, all } turn = by_epilogue;
    const auto next = [&](Address slot) noexcept {
      if (turn == all) return slot + kWordSize;
      slot = next_likely_slot(turn == likely ? slot + kWordSize : lowest, lowest, end);
      turn = slot < end ? likely : all;
      return slot < end ? slot : lowest + kReachOfCaller;
    };
    for (Address slot = slot_by_epilogue(frame); turn != all || slot < end; slot = next(slot)) {
      Address word = 0;
      if (slot < lowest || slot >= end) continue;
      if (read_word(reader_, slot, word)) break;
      if (word == last_word || !sites_.follows_call(word)) continue;
      if (++calls > kMaxCalls) break;
      if (!sites_.may_call(word, 0)) {
        last_word = word;
        continue;
      }
      Registers caller{word, slot + kWordSize, fp, 0, true};
      Support support = find_frame_pointer(caller, lowest);
      if (support == Support::strong && slot != lowest && is_in_stored_trace(slot))
        support = Support::weak;
      if (support > best) {
        best = support;
        frame = caller;
      }
      if (best == Support::strong) break;
    }
    return best != Support::none;
  }

  // Calls leave their return addresses at least two words apart. A profiler's buffer has them side
  // by side, and there any rule leads to another.
  bool is_in_stored_trace(Address slot) noexcept {
    Address above = 0;
    return !read_word(reader_, slot + kWordSize, above) && sites_.follows_call(above);
  }

  // The code may have used the frame pointer for its own ends, having saved it near the top of its
  // frame. Other registers there may point at the records of outer frames, which rules bear out
  // too. So of the values with the best support, the lowest is taken.
  [[gnu::always_inline]] Support find_frame_pointer(Registers& caller, Address lowest) noexcept {
    Support best = support_for(caller);
    Address best_fp = caller.fp;
    const Address top = caller.sp - 2 * kWordSize;
    for (Address slot = top; has_used_fp_ && slot >= lowest && top - slot < kSavedRegisters;
         slot -= kWordSize) {
      if (read_word(reader_, slot, caller.fp)) break;
      if (caller.fp - caller.sp >= kLargestFrames ||
          (best == Support::strong && caller.fp >= best_fp))
        continue;
      if (const Support support = support_for(caller);
          support > best || (support == best && caller.fp < best_fp)) {
        best = support;
        best_fp = caller.fp;
      }
    }
    caller.fp = best_fp;
    return best;
  }

  // A function that has made a record, or a call, has the link register to itself.
  [[gnu::always_inline]] bool try_link_register(Registers& frame) noexcept {
    Registers caller{arch::strip_signature(frame.lr), frame.sp, frame.fp, 0, true};
    Address saved = 0;
    const Address record = record_of(frame);
    if (record != 0 && !read_word(reader_, record + kWordSize, saved) &&
        arch::strip_signature(saved) == caller.pc) {
      return false;
    }
    if (!sites_.follows_call(caller.pc)) return false;
    if (support_for(caller) == Support::none) {
      raise_stack_pointer(caller, sites_.rule_of(caller));
      if (support_for(caller) == Support::none) return false;
    }
    frame = caller;
    return true;
  }

  // Follows rules toward the root. Each return address on the way must follow a call, and near
  // the start, where stale frames join live ones, a call that can lead to the frame below.
  [[gnu::noinline]] Support support_for(const Registers& start) noexcept {
    Registers frame = start;
    bool has_own_fp = true;
    has_used_fp_ = false;
    for (int frames = 0; frames < kConvincingFrames; ++frames) {
      if (--steps_left_ < 0) return Support::none;
      const ShortRule rule = sites_.rule_of(frame);
      if (!rule.leads_to_caller()) {
        // Nothing can be checked beyond more code without rules, or a rule that needs other
        // registers.
        if (frames == 0) return Support::none;
        return rule.bits == ShortRule::kLong ? Support::weak : Support::strong;
      }
      has_used_fp_ =
          has_used_fp_ || (has_own_fp && (rule.bits == ShortRule::kFrameRecord || rule.from_fp()));
      has_own_fp = has_own_fp && rule.bits != ShortRule::kFrameRecord && rule.fp_gap() == 0;
      const Address callee = frames < kCheckedCalls ? sites_.function_start(frame.pc - 1) : 0;
      if (apply_short_rule(rule, frame, reader_)) return Support::none;
      if (!sites_.follows_call(frame.pc))
        return ends_without_call(frame) ? Support::weak : Support::none;
      if (callee != 0 && !sites_.may_call(frame.pc, callee)) return Support::none;
    }
    return Support::strong;
  }

  // Nothing has called a signal's trampoline, or the function that a fiber's first returns to, and
  // generated code is in no module. None of them says much: under a profiler, the unused parts of
  // a frame are full of the frames of past handlers.
  [[gnu::always_inline]] bool ends_without_call(const Registers& frame) noexcept {
    const Address start = sites_.function_start(frame.pc);
    if (start == 0) return is_in_generated_code(frame.pc, frame.sp);
    return start == frame.pc || sites_.rule_of(frame).bits == ShortRule::kSignal;
  }

  // It takes a copy, which is not spent on a pointer into the stack that `sp` is on.
  bool is_in_generated_code(Address pc, Address sp) noexcept {
    return pc - sp >= kLargestFrames && reader_.may_probe_foreign() &&
           CallSites::follows_call_anywhere(pc);
  }

  RuleFinder& rules_;
  const Anchor& anchor_;
  Reader& reader_;
  CallSites sites_;
  int steps_left_ = 256;  // A guess runs in a handler, perhaps thousands of times a second.
  bool has_used_fp_ =
      false;  // Whether the last support depended on the frame pointer it was given.
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_GUESS_CALLER_H_
