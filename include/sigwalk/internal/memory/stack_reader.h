// The read policy: decides, for one walk, how each address may be read.
//
// Invariant LIVE: memory is loaded in place only if it cannot go away during the
// walk, or if the caller has taken that risk in its Options. All else is
// copied by the kernel.

#ifndef SIGWALK_INTERNAL_MEMORY_STACK_READER_H_
#define SIGWALK_INTERNAL_MEMORY_STACK_READER_H_

#include <atomic>
#include <cstddef>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/chain_ends.h"
#include "sigwalk/internal/memory/copy_window.h"
#include "sigwalk/internal/memory/current_thread.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/memory/main_stack.h"
#include "sigwalk/internal/memory/mask_probe.h"
#include "sigwalk/internal/memory/module_state.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/memory/read_policy.h"
#include "sigwalk/internal/memory/registered_stacks.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

// The Reader of unwind/loop.h.
class StackReader {
 public:
  // `own_sp` is the walker's stack pointer, the one address that proves a stack
  // to be live.
  [[gnu::noinline]] StackReader(ReadPolicy policy, Address own_sp) noexcept
      : live_(live_part(current_thread(), own_sp)), policy_(policy) {}

  // Finds the thread's stack, if no walk has yet.
  [[gnu::noinline]] static void prepare_thread() noexcept { current_thread(); }

  // Moves to the stack where the walk starts.
  void enter_first(Address sp) noexcept {
    const Range parked = policy_.start_is_parked ? registered_stack_at(sp) : Range{};
    if (parked.empty()) return enter(sp);
    live_ = {{sp, parked.high}, true};
  }

  // Moves to the stack of an interrupted or supplied `sp`, which may be junk, in
  // a guard page, or behind a protection key that handlers lack.
  [[gnu::noinline]] void enter(Address sp) noexcept {
    if (live_.range.contains(sp)) return;
    const LiveStack stack = live_part(current_thread(), sp);
    // Junk may point into a fiber that another thread is about to unmap.
    if (stack.is_registered && policy_.foreign == Foreign::copy) return;
    sp_was_refused_ = stack.range.empty() || !can_load(sp);
    if (!sp_was_refused_) live_ = stack;
  }

  [[nodiscard]] const View& view() const noexcept { return view_; }

  // Brings `size` bytes at `address` into view, or says why not.
  [[gnu::noinline]] std::optional<Stop> reach(Address address, std::size_t size) noexcept {
    view_ = {};
    if (!Range{kPageSize, arch::kAddressLimit}.contains(address, size)) return Stop::unreadable;
    // After an overflow the frames are fine, though the sp is in the guard.
    if (sp_was_refused_) {
      enter(address);
      sp_was_refused_ = false;
    }
    const bool is_live = live_.range.contains(address, size);
    if (!is_live && policy_.foreign == Foreign::stop) return Stop::unknown_stack;

    const Thread thread = current_thread();
    const Address limit = is_live ? live_.range.high : foreign_limit(thread, address);
    const Range needed{address, address + size};
    bool reached = true;
    // A handler lacks the thread's protection keys, so the bits that were set for the
    // thread's stack outside it prove nothing here. Copy instead.
    const bool may_cache = policy_.foreign == Foreign::cache && !thread.stack.contains(address);
    // Memcheck would report loads of unset words, but takes a copy as set.
    bool must_copy = !(is_live || may_cache) || arch::running_on_valgrind();
    if (!must_copy && is_live && live_.is_registered) {
      view_ = View(live_.range);
    } else if (!must_copy) {
      reached = verify(thread, needed, limit, is_live);
      // A visitor may have moved this walk to another thread.
      if (is_live && thread.stack.contains(address)) thread.pages->keep_streak(live_.range);
      // With nothing to vouch for a load, the kernel may still be able to copy.
      must_copy = !reached && !mask_probe_works();
    }
    if (must_copy) reached = copy(needed, ChainEnds::likely_end(address, limit));
    return reached ? std::optional<Stop>() : Stop::unreadable;
  }

  [[nodiscard]] bool may_probe_foreign() const noexcept { return policy_.foreign != Foreign::stop; }

  // Reads a word and leaves the view where it is. A miss always costs a copy, but far less stack
  // than reach() does.
  [[gnu::always_inline]] std::optional<Stop> peek(Address address, Address& word) const noexcept {
    if (address % kWordSize != 0) return Stop::end_of_chain;
    if (view_.holds(address, kWordSize)) {
      word = view_.load(address);
      return std::nullopt;
    }
    // Code may keep its CFA in the red zone, just below the stack pointer.
    constexpr std::size_t kRedZone = 128;
    const bool is_live = live_.range.contains(address) || live_.range.contains(address + kRedZone);
    if (!is_live && !may_probe_foreign()) return Stop::unknown_stack;
    return copy_exactly(address, &word, kWordSize) ? std::optional<Stop>() : Stop::unreadable;
  }

  void leave(Address last_sp) const noexcept {
    if (view_.is_copy() && view_.holds(last_sp - kWordSize, kWordSize))
      ChainEnds::note(view_.low(), last_sp);
  }

  // The extent of the stack at `address`, live or not; empty if none is known.
  [[gnu::noinline]] static Range stack_at(Address address) noexcept {
    if (const Range registered = registered_stack_at(address); !registered.empty()) {
      return registered;
    }
    const Thread thread = current_thread();
    if (thread.source != StackSource::main_thread && thread.stack.contains(address)) {
      return thread.stack;
    }
    if (!main_stack.find_top() || !main_stack.within_reach(address)) return {};
    return {address - lesser(address, MainStack::kReach), main_stack.bounds().high};
  }

  static bool is_registered(Address address) noexcept {
    return !registered_stack_at(address).empty();
  }

 private:
  // A known stack from a stack pointer up.
  struct LiveStack {
    Range range;
    bool is_registered = false;
  };

  [[gnu::always_inline]] static LiveStack live_part(const Thread& thread, Address sp) noexcept {
    if (thread.stack.contains(sp)) return {{sp, thread.stack.high}, false};
    if (const Range registered = registered_stack_at(sp); !registered.empty()) {
      return {{sp, registered.high}, true};
    }
    if (thread.source == StackSource::main_thread && main_stack.within_reach(sp) &&
        follow_main_stack(sp).contains(sp)) {
      return {{sp, thread.stack.high}, false};
    }
    return {};
  }

  // The start of `range` that the bitmap covers. If there is none, the result's
  // `high` is the first page to probe.
  [[gnu::always_inline]] static Range known_pages(const Thread& thread, Range range) noexcept {
    thread.pages->catch_up(forget_epoch.load(std::memory_order_acquire));
    return {range.low, lesser(thread.pages->known_end(range.low, kLookAhead), range.high)};
  }

  [[gnu::always_inline]] bool verify(const Thread& thread, Range needed, Address limit,
                                     bool is_live) noexcept {
    // Foreign neighbours are not probed ahead: no one would forget() them.
    const Address probe_limit = is_live ? limit : needed.high;
    const auto probe = is_live ? loadable_stack_pages : loadable_pages;
    limit = greater(limit, needed.high);
    // The next walk is warm only if all pages from its stack pointer up are known, and
    // the first record may lie on a later page, above a signal's frame for one.
    const bool is_near_sp = is_live && needed.low - live_.range.low < kLookAhead;
    Range known = known_pages(thread, {is_near_sp ? live_.range.low : needed.low, limit});
    while (known.high < needed.high) {
      const std::size_t count =
          lesser((page_ceil(probe_limit) - known.high) / kPageSize, kProbeBatch);
      const std::size_t loadable = thread.pages->learn(known.high, count, probe);
      if (loadable != 0) {
        known.high = lesser(known.high + loadable * kPageSize, limit);
      } else if (known.high < page_floor(needed.low)) {
        known = {needed.low, page_floor(needed.low)};
      } else {
        return false;
      }
    }
    view_ = View(known);
    return true;
  }

  bool copy(Range needed, Address limit) noexcept {
    const CopyWindow::Buffer buffer = window_.buffer();
    const std::size_t size = needed.high - needed.low;
    const std::size_t wanted = greater(size, lesser(buffer.size, limit - needed.low));
    const std::size_t copied = copy_memory(needed.low, buffer.data, size, wanted);
    view_ = View({needed.low, needed.low + copied}, address_of(buffer.data));
    return copied >= size;
  }

  View view_;
  LiveStack live_;
  ReadPolicy policy_;
  bool sp_was_refused_ = false;
  CopyWindow window_;
};

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_STACK_READER_H_
