#include "tests/real_code/true_stack.h"

#include <unwind.h>

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>

#include <sigwalk/trace_cache.h>

#include "tests/exact/fixtures.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

bool has_fde(void* instruction) {
  return _Unwind_FindEnclosingFunction(static_cast<char*>(instruction) + 1) != nullptr;
}

// From the interrupted frame on. Wrong rules can make libgcc fault.
Observed trace_by_libgcc() {
  static Observed seen;
  static sigjmp_buf exit;
  static const auto leave = [] { siglongjmp(exit, 1); };
  static const bool is_handled = (handle(SIGSEGV, leave, SA_NODEFER), true);
  seen.trace = {};
  const auto add = [](_Unwind_Context* frame, void*) {
    int was_interrupted = 0;
    const std::uintptr_t pc = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (pc != 0 && (was_interrupted || seen.trace.depth != 0)) {
      seen.pcs[seen.trace.depth++] = reinterpret_cast<void*>(pc);
    }
    return seen.trace.depth < Observed::kCapacity ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  if (is_handled && sigsetjmp(exit, 0) == 0) _Unwind_Backtrace(add, nullptr);
  return seen;
}

class TrueStack {
 public:
  // `outer` is a trace from the function whose calls are to be watched.
  explicit TrueStack(const Observed& outer) {
    for (std::size_t i = outer.trace.depth; i-- > 2;) calls_[depth_++] = {0, outer.pcs[i]};
    outer_depth_ = depth_;
  }

  void step(const Registers& now) {
    constexpr std::uintptr_t kLongestInstruction = 15;
    void* const top = *reinterpret_cast<void**>(now.sp);
    const bool has_pushed_next =
        now.sp == last_.sp - 8 && address(top) - last_.pc - 1 < kLongestInstruction;
    if (has_pushed_next && now.pc != address(top)) {
      calls_[depth_++] = {now.sp, top};
    } else if (depth_ > outer_depth_ && now.pc == address(calls_[depth_ - 1].returns_to) &&
               now.sp > calls_[depth_ - 1].slot) {
      --depth_;
    }
    last_ = now;
  }

  [[nodiscard]] bool is_in_call() const { return depth_ > outer_depth_; }

  [[nodiscard]] bool is_shown_by(const Observed& seen, bool may_lack_those_without_fde) const {
    std::size_t index = 1;
    for (std::size_t i = depth_; i-- > 0;) {
      char* const pc = static_cast<char*>(calls_[i].returns_to);
      if (index < seen.trace.depth && seen.pcs[index] == pc) {
        ++index;
      } else if (!may_lack_those_without_fde || has_fde(pc - 1)) {
        return false;
      }
    }
    return index == seen.trace.depth;
  }

  [[nodiscard]] bool ends_as(const Observed& seen) const {
    return seen.pcs[seen.trace.depth - 1] == calls_[0].returns_to;
  }

 private:
  struct Call {
    std::uintptr_t slot;
    void* returns_to;
  };

  Call calls_[Observed::kCapacity] = {};
  std::size_t depth_ = 0;
  std::size_t outer_depth_;
  Registers last_;
};

void add_to(Score& score, const TrueStack& truth, const ucontext_t& context) {
  const Observed ours = trace(context);
  static TraceCache cache;
  Observed cached;
  cached.trace = cache.unwind(exact, context, cached.pcs, Observed::kCapacity);
  CHECK(cached.trace.depth == ours.trace.depth && cached.trace.stop == ours.trace.stop);
  CHECK(std::equal(ours.pcs, ours.pcs + ours.trace.depth, cached.pcs));
  const bool is_right = truth.is_shown_by(ours, false);
  const bool is_proven = ours.trace.stop == Stop::root;
  const bool is_right_for_libgcc = truth.is_shown_by(trace_by_libgcc(), false);
  ++score.all;
  score.right += is_right;
  score.proven += is_proven;
  score.proven_but_wrong += is_proven && !is_right;
  score.right_for_libgcc += is_right_for_libgcc;
  score.right_for_libgcc_alone += is_right_for_libgcc && !(is_right && is_proven);
  if (has_fde(ours.pcs[0])) return;
  ++score.without_fde;
  score.reaching_main += truth.ends_as(ours);
  score.guessed_right += truth.is_shown_by(ours, true);
}

// Sets the trap flag itself, so that the first call that is seen is the one to `work`.
[[gnu::noinline]] void step_through(Callback work, Score& score, long stride) {
  TrueStack truth(trace());
  long steps = 0;
  const auto at_step = [&] {
    const ucontext_t& context = interrupted();
    truth.step(internal::arch::registers_of(context));
    if (truth.is_in_call() && ++steps % stride == 0) add_to(score, truth, context);
  };
  handle(SIGTRAP, at_step);
#ifdef __x86_64__
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | 0x100);
  asm volatile("nop; nop");
  work();
  __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~0x100ULL);
#else
  skip("only x86-64 lets a thread single-step itself");
#endif
}

}  // namespace

Score score_each_instruction(const char* name, Callback work, long stride) {
  trace_by_libgcc();  // Its first call may allocate.
  const char* const scale = std::getenv("SIGWALK_TEST_SCALE");
  Score score;
  step_through(work, score,
               std::max(1L, stride / (scale != nullptr ? std::max(1L, std::atol(scale)) : 1)));
  dprintf(
      STDOUT_FILENO,
      "%s: %ld instructions, %ld right, %ld proven (%ld wrongly); libgcc %ld right (%ld alone); "
      "%ld without an FDE, of which %ld reach main and %ld are right\n",
      name, score.all, score.right, score.proven, score.proven_but_wrong, score.right_for_libgcc,
      score.right_for_libgcc_alone, score.without_fde, score.reaching_main, score.guessed_right);
  return score;
}

}  // namespace sigwalk::test
