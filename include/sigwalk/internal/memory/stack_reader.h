// The read policy: decides, for one walk, how each address may be read.
//
// Invariant LIVE: memory is loaded in place only if it cannot go away during the
// walk, or if the caller has taken that risk by choosing a Foreign mode. All else
// is copied by the kernel.

#ifndef SIGWALK_INTERNAL_MEMORY_STACK_READER_H_
#define SIGWALK_INTERNAL_MEMORY_STACK_READER_H_

#include <atomic>
#include <cstddef>
#include <optional>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/arch/arch.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/copy_window.h"
#include "sigwalk/internal/memory/current_thread.h"
#include "sigwalk/internal/memory/load.h"
#include "sigwalk/internal/memory/main_stack.h"
#include "sigwalk/internal/memory/module_state.h"
#include "sigwalk/internal/memory/probe.h"
#include "sigwalk/internal/memory/registered_stacks.h"
#include "sigwalk/types.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

// The Reader of unwind/loop.h.
class StackReader {
 public:
  explicit StackReader(Foreign foreign) noexcept : foreign_(foreign) {}

  // Prepares to walk up from `sp`. `own_sp` is the walker's stack pointer, the
  // one address that proves a stack to be live.
  [[gnu::noinline]] void open(Address own_sp, Address sp) noexcept {
    const Thread thread = current_thread();
    live_ = live_part(thread, own_sp);
    if (SIGWALK_INTERNAL_UNLIKELY(!live_.range.contains(sp))) {
      enter(sp);
      if (!live_.range.contains(sp)) {
        if (foreign_ == Foreign::cache)
          view_ = View(known_pages(thread, sp, foreign_range(thread, sp)));
        return;
      }
    }
    if (!live_.is_registered) {
      view_ = View(known_pages(thread, sp, live_.range));
    } else if (!arch::running_on_valgrind()) {
      view_ = View(live_.range);
    }
  }

  // Moves to the stack of an interrupted or supplied `sp`, which may be junk, in
  // a guard page, or behind a protection key that handlers lack.
  [[gnu::noinline]] void enter(Address sp) noexcept {
    if (live_.range.contains(sp)) return;
    const LiveStack stack = live_part(current_thread(), sp);
    // Junk may point into a fiber that another thread is about to unmap.
    if (stack.is_registered && foreign_ == Foreign::copy) return;
    if (!stack.range.empty() && can_load(sp)) live_ = stack;
  }

  [[nodiscard]] View view() const noexcept { return view_; }

  // Brings `size` bytes at `address` into view, or says why not.
  [[gnu::noinline]] std::optional<Stop> reach(Address address, std::size_t size) noexcept {
    view_ = {};
    if (!Range{kPageSize, arch::kAddressLimit}.contains(address, size)) return Stop::unreadable;
    const bool is_live = live_.range.contains(address, size);
    if (!is_live && foreign_ == Foreign::stop) return Stop::unknown_stack;

    const Thread thread = current_thread();
    const Range bounds = is_live ? live_.range : foreign_range(thread, address);
    const Range needed{address, address + size};
    bool reached = true;
    // Memcheck would report loads of unset words, but takes a copy as set.
    if ((!is_live && foreign_ != Foreign::cache) || arch::running_on_valgrind()) {
      reached = copy(needed, bounds.high);
    } else if (is_live && live_.is_registered) {
      view_ = View(bounds);
    } else {
      // Foreign neighbours are not probed ahead: no one would forget() them.
      reached = verify(thread, needed, bounds, is_live ? bounds.high : needed.high);
    }
    return reached ? std::optional<Stop>() : Stop::unreadable;
  }

  // The extent of the stack at `address`, live or not; empty if none is known.
  [[gnu::noinline]] static Range stack_at(Address address) noexcept {
    if (const Range registered = registered_stack_at(address); !registered.empty()) {
      return registered;
    }
    const Thread thread = current_thread();
    if (thread.source == StackSource::main_thread && main_stack.within_reach(address)) {
      return {address - lesser(address, MainStack::kReach), thread.stack.high};
    }
    return thread.stack.contains(address) ? thread.stack : Range{};
  }

 private:
  // A known stack from a stack pointer up.
  struct LiveStack {
    Range range;
    bool is_registered = false;
  };

  [[gnu::always_inline]] static LiveStack live_part(const Thread& thread, Address sp) noexcept {
    if (SIGWALK_INTERNAL_LIKELY(thread.stack.contains(sp))) return {{sp, thread.stack.high}, false};
    if (const Range registered = registered_stack_at(sp); !registered.empty()) {
      return {{sp, registered.high}, true};
    }
    if (thread.source == StackSource::main_thread && main_stack.within_reach(sp) &&
        main_stack.extend_towards(sp).contains(sp)) {
      return {{sp, thread.stack.high}, false};
    }
    return {};
  }

  // Ends below the thread's stack, so that a link into it is noticed.
  static Range foreign_range(const Thread& thread, Address address) noexcept {
    const bool is_below = thread.source != StackSource::main_thread && address < thread.stack.low;
    return {address, is_below ? thread.stack.low : arch::kAddressLimit};
  }

  // The part of `bounds`, from the page of `address` up, that the bitmap covers.
  [[gnu::always_inline]] static Range known_pages(const Thread& thread, Address address,
                                                  Range bounds) noexcept {
    constexpr std::size_t kLookAhead = 2 * PageBitmap::kChunkSize;
    thread.pages->catch_up(forget_epoch.load(std::memory_order_acquire));
    const Address end = thread.pages->known_end(address, lesser(bounds.high, address + kLookAhead));
    return {greater(page_floor(address), bounds.low), lesser(end, bounds.high)};
  }

  bool verify(const Thread& thread, Range needed, Range bounds, Address probe_limit) noexcept {
    bounds.high = greater(bounds.high, needed.high);
    Range known = known_pages(thread, needed.low, bounds);
    while (known.high < needed.high) {
      const std::size_t count =
          lesser((page_ceil(probe_limit) - known.high) / kPageSize, kProbeBatch);
      const std::size_t loadable = thread.pages->learn(known.high, count, loadable_pages);
      if (loadable == 0) return false;
      known.high = lesser(known.high + loadable * kPageSize, bounds.high);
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
  Foreign foreign_;
  CopyWindow window_;
};

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_STACK_READER_H_
