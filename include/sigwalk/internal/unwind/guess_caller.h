// Guesses the caller of a module's code that has no rule and may keep no frame pointer, as much
// hand-written assembly does.
//
// The return address is somewhere above the stack pointer. The guess is the first word there that
// follows a call which can have led to such code, and from which rules lead on to the root.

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
  CallerGuess(RuleFinder& rules, Reader& reader) noexcept
      : rules_(rules), reader_(reader), sites_(rules) {}

  // False, with `frame` as it was, if the frame pointer is as good a guess.
  [[gnu::always_inline]] bool find(Registers& frame) noexcept {
    if (!frame.pc_is_return_address) rules_.modules().meet_all();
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
  static constexpr int kMaxCandidates = 32;
  static constexpr std::size_t kSavedRegisters = 16;
  static constexpr int kConvincingFrames = 16;

  // Where the frame pointer points, if that looks like a frame record; or else 0.
  [[gnu::noinline]] Address record_of(const Registers& frame) noexcept {
    const Address link = arch::strip_tag(frame.fp);
    Address pc = 0;
    if (link - frame.sp >= kReachOfLeaf || read_word(reader_, link + kWordSize, pc)) return 0;
    return sites_.follows_call(arch::strip_signature(pc)) ? link : 0;
  }

  [[gnu::always_inline]] bool search(Registers& frame, Address end) noexcept {
    int candidates = 0;
    for (Address slot = frame.sp; slot < end && candidates < kMaxCandidates; slot += kWordSize) {
      Address word = 0;
      if (read_word(reader_, slot, word)) break;
      if (word < RuleCache::kLowestKey || word >= arch::kAddressLimit || !sites_.follows_call(word))
        continue;
      ++candidates;
      Registers caller{word, slot + kWordSize, frame.fp, 0, true};
      if (!sites_.may_call_code_without_rules(word) || !find_frame_pointer(caller, frame.sp))
        continue;
      frame = caller;
      return true;
    }
    return false;
  }

  // The code may have used the frame pointer for its own ends, having saved it near the top of
  // its frame. Whichever value leads to the root is taken.
  [[gnu::always_inline]] bool find_frame_pointer(Registers& caller, Address lowest) noexcept {
    if (leads_to_root(caller)) return true;
    Address slot = caller.sp - 2 * kWordSize;
    for (std::size_t i = 0; i < kSavedRegisters && slot >= lowest; ++i, slot -= kWordSize) {
      if (read_word(reader_, slot, caller.fp)) return false;
      if (caller.fp >= caller.sp && caller.fp - caller.sp < kLargestFrames && leads_to_root(caller))
        return true;
    }
    return false;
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
    if (!leads_to_root(caller)) {
      raise_stack_pointer(caller, rules_.find(caller, false));
      if (!leads_to_root(caller)) return false;
    }
    frame = caller;
    return true;
  }

  // Or far enough toward it, with each return address after a call.
  [[gnu::noinline]] bool leads_to_root(const Registers& start) noexcept {
    Registers frame = start;
    for (int frames = 0; frames < kConvincingFrames; ++frames) {
      const ShortRule rule = rules_.find(frame, false);
      if (rule.bits == ShortRule::kRoot || rule.bits == ShortRule::kSignal) return frames != 0;
      if (frames != 0 && !sites_.follows_call(frame.pc)) {
        // The first function of a fiber returns to the start of another, which nothing has called.
        return sites_.starts_function(frame.pc);
      }
      // The guess cannot look beyond more code without rules, or a rule that needs other registers.
      if (!rule.leads_to_caller()) return frames != 0;
      if (apply_short_rule(rule, frame, reader_)) return false;
    }
    return true;
  }

  RuleFinder& rules_;
  Reader& reader_;
  CallSites sites_;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_GUESS_CALLER_H_
