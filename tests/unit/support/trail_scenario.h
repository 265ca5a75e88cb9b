// Walks a changing pretend stack by a trail and without one. The two must agree, and neither may
// load from outside the stretch.

#ifndef SIGWALK_TESTS_UNIT_SUPPORT_TRAIL_SCENARIO_H_
#define SIGWALK_TESTS_UNIT_SUPPORT_TRAIL_SCENARIO_H_

#include <algorithm>
#include <csetjmp>
#include <cstddef>
#include <vector>

#include "sigwalk/internal/callback.h"
#include "sigwalk/internal/tables/table_set.h"
#include "sigwalk/internal/unwind/loop.h"
#include "sigwalk/internal/unwind/rule_step.h"
#include "sigwalk/internal/unwind/sinks.h"
#include "sigwalk/internal/unwind/trail_step.h"
#include "tests/unit/support/choices.h"
#include "tests/unit/support/verdict.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class TrailScenario {
 public:
  explicit TrailScenario(Choices& choices) : choices_(choices) {
    // Each function's rule is the same in every scenario, as a permanent module's is.
    for (std::size_t function = 0; function < kWithoutRule; ++function) {
      if (!tables->cache.find(pc_of(function)))
        tables->cache.insert(pc_of(function), kRules[function]);
    }
  }

  Verdict run() {
    start_over();
    while (!choices_.exhausted()) {
      const std::uint64_t action = choices_.below(32);
      if (action < 10) {
        call(1 + choices_.below(4));
      } else if (action < 18) {
        frames_.resize(frames_.size() - lesser(choices_.below(6), frames_.size() - 1));
      } else if (action < 21) {
        word_at(some_place()) = some_word();
      } else if (action == 21 && choices_.one_in(4)) {
        start_over();
        if (choices_.one_in(2)) call(Trail::kSize - 4 + choices_.below(8));
      } else {
        compare_walks(frames_.back());
      }
    }
    return verdict_;
  }

 private:
  static constexpr Address kLow = 0x7000'0000;
  static constexpr Address kHigh = kLow + 4 * kPageSize;
  static constexpr Address kPcDepth = arch::kHasLinkRegister ? 2 * kWordSize : kWordSize;
  static constexpr std::uint64_t kRules[] = {ShortRule::packed(false, 16, kWordSize, 0).bits,
                                             ShortRule::packed(false, 32, kPcDepth, 0).bits,
                                             ShortRule::packed(false, 16, kWordSize, 8).bits,
                                             ShortRule::packed(false, 32, kPcDepth, 16).bits,
                                             ShortRule::packed(true, 32, kPcDepth, 8).bits,
                                             ShortRule::kFrameRecord,
                                             ShortRule::packed(true, 16, kWordSize, 0).bits,
                                             ShortRule::kRoot};
  static constexpr std::size_t kRoot = std::size(kRules) - 1;
  static constexpr std::size_t kWithoutRule = std::size(kRules);
  static inline ZeroFilled<TableSet> tables;

  struct CheckedStretch : Stretch {
    TrailScenario* scenario;
    Address low;

    [[nodiscard]] Address load(Address address) const {
      const bool is_inside =
          Range{low, end()}.contains(address, kWordSize) && address % kWordSize == 0;
      scenario->verdict_.require(is_inside, "loads stay in the stretch");
      if (scenario->loads_to_interruption_ != 0 && --scenario->loads_to_interruption_ == 0)
        scenario->interrupt();
      return is_inside ? scenario->word_at(address) : 0;
    }
  };

  static constexpr std::size_t kRoomy = (kHigh - kLow) / 16 + 2;  // No frame is smaller.

  struct Result {
    std::vector<void*> pcs = std::vector<void*>(kRoomy + 1);
    Trace trace{};
    Registers last;
  };

  static Address pc_of(std::size_t function) { return 0x40'0000 + 16 * function; }

  Address& word_at(Address address) { return words_.at((address - kLow) / kWordSize); }

  Address some_place() {
    const Address near = frames_[choices_.below(frames_.size())].sp;
    return std::clamp(near - choices_.below(5) * kWordSize, kLow, kHigh - kWordSize);
  }

  Address some_word() {
    if (choices_.one_in(8)) return 0;
    return choices_.one_in(2) ? some_place() : pc_of(choices_.below(kWithoutRule + 1));
  }

  void start_over() {
    frames_ = {{pc_of(choices_.among({kRoot, kRoot, kWithoutRule, kRoot - 2})),
                kHigh - choices_.among<Address>({64, 0, 16}),
                choices_.among<Address>({0, kHigh - 32}), 0, true}};
  }

  // Writes only the words that the rules name, so those of dead frames stay.
  void call(std::size_t count) {
    for (; count != 0 && frames_.back().sp > kLow + 128; --count) {
      const Registers caller = frames_.back();
      // The rule before the root's loses its caller's fp, which would cut a long chain short.
      const std::size_t function = choices_.below(count > 4 ? kRoot - 1 : kRoot);
      const ShortRule rule = kRules[function] == ShortRule::kFrameRecord
                                 ? ShortRule::frame_record_in_full()
                                 : ShortRule{kRules[function]};
      const Address pc_slot = caller.sp - rule.pc_depth();
      Registers callee{pc_of(function), caller.sp - rule.size(), caller.fp, 0, true};
      if (rule.fp_gap() != 0) {
        word_at(pc_slot - rule.fp_gap()) = caller.fp;
        if (choices_.one_in(2)) callee.fp = some_word();
      }
      word_at(pc_slot) = caller.pc;
      if (rule.from_fp()) {
        callee.fp = callee.sp;
        callee.sp -= 16 * choices_.below(3);  // As alloca does.
      }
      frames_.push_back(callee);
    }
  }

  template <class Step>
  static void walk(const Step& step, Registers frame, CheckedStretch stretch, std::size_t capacity,
                   Result& result) {
    BufferSink sink(result.pcs.data(), capacity);
    Trace trace = run_warm(frame, stretch, step, sink);
    if (trace.stop == kUnfinished)
      trace = take_remaining_quick_steps(frame, stretch, step, sink, trace.depth);
    result.trace = trace;
    if (trace.stop == kUnfinished) result.last = frame;
  }

  // As a signal handler may, it walks from another frame, or jumps out.
  void interrupt() {
    if (choices_.one_in(2)) std::longjmp(exit_, 1);
    compare_walks(frames_[choices_.below(frames_.size())], /*is_in_handler=*/true);
  }

  // False if a handler has jumped out.
  [[gnu::noinline]] bool run_interrupted(Callback<void()> work) {
    loads_to_interruption_ = 1 + choices_.below(2 * frames_.size());
    if (setjmp(exit_) != 0) return false;
    work();
    loads_to_interruption_ = 0;
    return true;
  }

  void compare_walks(Registers start, bool is_in_handler = false) {
    if (choices_.one_in(8)) start.fp = some_word();
    if (choices_.one_in(16)) start.sp = choices_.among({some_place(), Address{0} - 8});
    if (choices_.one_in(8)) start = {start.pc - 1, start.sp, start.fp, 0, false};
    const Address end = choices_.one_in(16) ? choices_.among({some_place(), Address{0}}) : kHigh;
    const CheckedStretch stretch{Stretch(end), this, start.sp};
    const std::size_t capacity = choices_.one_in(6) ? choices_.below(frames_.size() + 2) : kRoomy;
    if (!choices_.one_in(16)) trails_.poor_walks = 0;  // Or it would mostly rest.

    RuleStep::State& state = is_in_handler ? handlers_state_ : state_;
    Result truth;
    Result ours;
    walk(RuleStep(*tables.get(), state), start, stretch, capacity, truth);
    const auto walk_by_trail = [&] {
      walk(TrailStep(*tables.get(), state, trails_), start, stretch, capacity, ours);
    };
    if (is_in_handler || !choices_.one_in(4)) {
      walk_by_trail();
    } else if (!run_interrupted(walk_by_trail)) {
      return;
    }
    verdict_.require(ours.pcs == truth.pcs && ours.trace.depth == truth.trace.depth,
                     "the frames are the same, and nothing else is stored");
    verdict_.require(ours.trace.stop == truth.trace.stop, "the Stop is the same");
    verdict_.require(ours.last.pc == truth.last.pc && ours.last.sp == truth.last.sp &&
                         ours.last.fp == truth.last.fp &&
                         ours.last.pc_is_return_address == truth.last.pc_is_return_address,
                     "careful steps would go on from the same frame");
    const auto has_end = [](const Trail& trail) {
      return trail.key == 0 ||
             std::any_of(trail.frames, std::end(trail.frames),
                         [](const Trail::Frame& frame) { return frame.pc_slot == Trail::kNoSlot; });
    };
    verdict_.require(has_end(trails_.both[0]) && has_end(trails_.both[1]),
                     "a trail ends inside its array");
  }

  Choices& choices_;
  Verdict verdict_;
  std::vector<Address> words_ = std::vector<Address>((kHigh - kLow) / kWordSize);
  std::vector<Registers> frames_;  // Outermost first.
  Trails trails_{};
  RuleStep::State state_{*tables.get(), nullptr};
  RuleStep::State handlers_state_{*tables.get(), nullptr};
  std::size_t loads_to_interruption_ = 0;  // 0 for none.
  std::jmp_buf exit_{};
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_TESTS_UNIT_SUPPORT_TRAIL_SCENARIO_H_
