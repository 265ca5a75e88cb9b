// The step by unwind rules. Where code has none, it guesses or follows the frame pointer, and for
// HONEST the trace can then no longer end with Stop::root.

#ifndef SIGWALK_INTERNAL_UNWIND_RULE_STEP_H_
#define SIGWALK_INTERNAL_UNWIND_RULE_STEP_H_

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/dwarf.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/modules/module.h"
#include "sigwalk/internal/modules/module_bytes.h"
#include "sigwalk/internal/rules/read_rule.h"
#include "sigwalk/internal/rules/rule_cache.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/internal/unwind/apply_rule.h"
#include "sigwalk/internal/unwind/frame_pointer_step.h"
#include "sigwalk/internal/unwind/guess_caller.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/register_file.h"
#include "sigwalk/internal/unwind/rule_finder.h"
#include "sigwalk/internal/unwind/stack_switches.h"
#include "sigwalk/internal/words.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

class RuleStep {
 public:
  // What a walk remembers. Steps are copied, so for SMALL they only point at it.
  struct State {
    // A rule may be based on any register, and only a context has them all.
    [[gnu::always_inline]] State(TableSet& tables, const ucontext_t* context) noexcept
        : rules(tables), anchor(context) {}

    RuleFinder rules;
    Anchor anchor;
    bool is_proven = true;
    // Both are slow, and junk could ask for them at each frame.
    std::uint8_t guesses_left = 8;
    std::uint16_t repeats_left = 1 << 14;
  };

  RuleStep(TableSet& tables, State& state) noexcept : cache_(&tables.cache), state_(&state) {}

  [[gnu::always_inline]] void begin(const Registers& frame) const noexcept {
    state_->anchor.frame = frame;
  }

  // No module has been confirmed yet, so there is no alias to look out for.
  template <class Stretch, class Sink>
  [[gnu::always_inline]] Trace run(Registers& frame, Stretch stretch, Sink& sink) const noexcept {
    std::size_t depth = 0;
    if (!run_quickly(frame, stretch, WithoutAliases{cache_}, sink, depth))
      return {depth, Sink::kRefusal};
    return {depth, stop_of_run(frame)};
  }

  template <class Stretch>
  [[gnu::always_inline]] bool quick(Registers& frame, Stretch stretch) const noexcept {
    ShortRule rule{};
    return quick(*cache_, state_->rules.cache_key(frame), frame, stretch, rule);
  }

  static void prepare_process() noexcept { program_index->prepare(); }

  [[nodiscard, gnu::always_inline]] bool prepare(Registers frame) const noexcept {
    return state_->rules.enter_module_of(frame);
  }

  [[nodiscard]] std::optional<Stop> ends_plainly(const Registers& frame) const noexcept {
    return ending(cache_->find(state_->rules.cache_key(frame)), frame, state_->is_proven);
  }

  template <class Reader>
  [[gnu::always_inline]] std::optional<Stop> careful(Registers& frame, Reader& reader,
                                                     StackSwitches& switches) noexcept {
    const ShortRule rule = state_->rules.find(frame, reader.may_probe_foreign());
    if (rule.leads_to_caller()) return apply_short_rule(rule, frame, reader);
    if (rule.bits == ShortRule::kRoot) return ending(rule.bits, frame, state_->is_proven);
    if (rule.bits == ShortRule::kSignal) return cross_signal(frame, reader, switches);
    if (rule.bits == ShortRule::kLong) {
      const Outcome outcome = follow_long_rule(frame, reader);
      if (outcome.has_moved || outcome.stop) return outcome.stop;
    }
    state_->is_proven = false;
    // Nothing has run where there is no code, so it was most likely a call through a bad pointer.
    if (rule.bits == ShortRule::kNoCode && !frame.pc_is_return_address) {
      return apply_short_rule(ShortRule::after_call(0), frame, reader);
    }
    const bool is_in_module = rule.bits == ShortRule::kNone || rule.bits == ShortRule::kLong;
    if (is_in_module && guess(frame, reader)) return std::nullopt;
    return follow_frame_pointer(frame, reader, switches);
  }

 protected:
  // Sets `rule` to the one that it applies.
  template <class Stretch>
  [[gnu::always_inline]] static bool quick(const RuleCache& cache, Address key, Registers& frame,
                                           Stretch stretch, ShortRule& rule) noexcept {
    rule = ShortRule::frame_record_in_full();
    std::uint64_t word = cache.word(key, 0);
    // As a predicted branch, this keeps the cache off the chain of dependent loads.
    if (SIGWALK_INTERNAL_LIKELY(word == RuleCache::word_for(key, ShortRule::kFrameRecord))) {
      return key >= RuleCache::kLowestKey && FramePointerStep::quick(frame, stretch);
    }
    if (SIGWALK_INTERNAL_UNLIKELY(!RuleCache::matches(word, key))) {
      word = cache.word(key, 1);
      if (!RuleCache::matches(word, key) || key < RuleCache::kLowestKey) return false;
      if (word == RuleCache::word_for(key, ShortRule::kFrameRecord)) {
        return FramePointerStep::quick(frame, stretch);
      }
    }
    rule = {word};
    if (SIGWALK_INTERNAL_UNLIKELY(rule.from_fp())) {
      return apply_quickly(rule, arch::strip_tag(frame.fp), frame, stretch);
    }
    return apply_quickly(rule, frame.sp, frame, stretch);
  }

  // For a run() whose quick steps have ended at `frame`.
  [[nodiscard, gnu::always_inline]] Stop stop_of_run(const Registers& frame) const noexcept {
    return ending(cache_->find(key_of(frame)), frame, true).value_or(kUnfinished);
  }

  const RuleCache* cache_;
  State* state_;

 private:
  struct WithoutAliases {
    const RuleCache* cache;

    template <class Stretch>
    [[gnu::always_inline]] bool quick(Registers& frame, Stretch stretch) const noexcept {
      ShortRule rule{};
      return RuleStep::quick(*cache, key_of(frame), frame, stretch, rule);
    }
  };

  // If there is neither, the rule could not be followed.
  struct Outcome {
    bool has_moved;
    std::optional<Stop> stop;
  };

  static std::optional<Stop> ending(std::optional<std::uint64_t> rule, const Registers& frame,
                                    bool is_proven) noexcept {
    if (rule == ShortRule::kRoot) return is_proven ? Stop::root : Stop::end_of_chain;
    if (rule == ShortRule::kFrameRecord) return FramePointerStep::ends_plainly(frame);
    return std::nullopt;
  }

  template <class Stretch>
  [[gnu::always_inline]] static bool apply_quickly(ShortRule rule, Address base, Registers& frame,
                                                   Stretch stretch) noexcept {
    const Address pc_slot = base - rule.pc_depth() + rule.size();
    const Address fp_slot = pc_slot - rule.fp_gap();
    if (SIGWALK_INTERNAL_UNLIKELY(fp_slot > pc_slot)) return false;
    asm volatile("");  // Or GCC merges the tests, at thrice the instructions.
    if (SIGWALK_INTERNAL_UNLIKELY(pc_slot >= stretch.limit())) return false;
    asm volatile("");
    if (SIGWALK_INTERNAL_UNLIKELY(fp_slot < frame.sp)) return false;
    if (SIGWALK_INTERNAL_UNLIKELY(base % kWordSize != 0)) return false;
    const Address pc = arch::strip_signature(stretch.load(pc_slot));
    if (SIGWALK_INTERNAL_UNLIKELY(pc == 0)) return false;
    const Address saved_fp = stretch.load(fp_slot);
    frame = {pc, base + rule.size(), rule.fp_gap() != 0 ? saved_fp : frame.fp, 0, true};
    return true;
  }

  template <class Reader>
  [[gnu::noinline]] std::optional<Stop> cross_signal(Registers& frame, Reader& reader,
                                                     StackSwitches& switches) noexcept {
    const Address context = frame.sp + arch::kContextFromSp;
    Registers saved{};
    auto stop = read_word(reader, context + arch::kContextFp, saved.fp);
    if (!stop && arch::kHasLinkRegister)
      stop = read_word(reader, context + arch::kContextLr, saved.lr);
    if (!stop) stop = read_word(reader, context + arch::kContextSp, saved.sp);
    if (!stop) stop = read_word(reader, context + arch::kContextPc, saved.pc);
    if (stop) return stop;
    saved.pc = arch::strip_signature(saved.pc);
    saved.sp = arch::strip_tag(saved.sp);
    if (saved.sp > context) {
      switches.move_up_to(saved.sp, reader);
    } else if (saved.sp < kPageSize || !switches.move_to(saved.sp, reader)) {
      return Stop::end_of_chain;
    }
    frame = saved;
    state_->anchor.frame = saved;
    state_->anchor.context_on_stack = context;
    return std::nullopt;
  }

  // Following all registers would slow every step, for the sake of a few frames. So if the rule
  // needs one, the walk is repeated for them from its anchor.
  template <class Reader>
  [[gnu::noinline]] Outcome follow_long_rule(Registers& frame, Reader& reader) noexcept {
    Unset<Module> module;
    const auto follow = [&](Registers& from, RegisterFile* others) noexcept {
      const bool has_module =
          state_->rules.modules().find(key_of(from) - 1, ModuleFinder::Effort::all, module.value);
      return has_module ? follow_whole_rule(module.value, from, others, reader) : Outcome{};
    };
    const Outcome outcome = follow(frame, nullptr);
    if (outcome.has_moved || outcome.stop) return outcome;
    SIGWALK_INTERNAL_UNFILLED RegisterFile others(state_->anchor);
    for (Registers earlier = state_->anchor.frame;
         earlier.sp != frame.sp || earlier.pc != frame.pc;) {
      if (earlier.sp > frame.sp || state_->repeats_left == 0) return {};
      --state_->repeats_left;
      if (!follow(earlier, &others).has_moved && !leave_stub(earlier, reader)) return {};
    }
    return follow(frame, &others);
  }

  template <class Reader>
  [[gnu::noinline]] static Outcome follow_whole_rule(const Module& module, Registers& frame,
                                                     RegisterFile* others,
                                                     Reader& reader) noexcept {
    SIGWALK_INTERNAL_UNFILLED ModuleBytes bytes(module);
    SIGWALK_INTERNAL_UNFILLED Rule rule;
    if (!read_rule(bytes, key_of(frame) - 1, rule)) return {};
    return apply_whole_rule(rule, bytes, frame, others, reader);
  }

  template <class Reader>
  [[gnu::noinline]] static Outcome apply_whole_rule(const Rule& rule, ModuleBytes& bytes,
                                                    Registers& frame, RegisterFile* others,
                                                    Reader& reader) noexcept {
    LongStep<Reader> step(rule, bytes, frame, others, reader);
    Registers caller;
    if (!step.find_caller(caller)) return {false, step.stop()};
    frame = caller;
    return {true, std::nullopt};
  }

  // A stub has no FDE, and changes no register that its caller may rely on.
  template <class Reader>
  [[gnu::noinline]] static bool leave_stub(Registers& frame, Reader& reader) noexcept {
    if (frame.pc_is_return_address) return false;
    const ShortRule rule = rule_from_code(frame, true);
    return rule.leads_to_caller() && !apply_short_rule(rule, frame, reader);
  }

  template <class Reader>
  [[gnu::noinline]] bool guess(Registers& frame, Reader& reader) noexcept {
    if (state_->guesses_left == 0) return false;
    --state_->guesses_left;
    return CallerGuess<Reader>(state_->rules, state_->anchor, reader).find(frame);
  }

  template <class Reader>
  [[gnu::noinline]] std::optional<Stop> follow_frame_pointer(Registers& frame, Reader& reader,
                                                             StackSwitches& switches) noexcept {
    if (const auto stop = FramePointerStep::careful(frame, reader, switches)) return stop;
    if (arch::kHasLinkRegister)
      raise_stack_pointer(frame, state_->rules.find(frame, reader.may_probe_foreign()));
    return std::nullopt;
  }
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_UNWIND_RULE_STEP_H_
