#include "lib/process/visit.h"

#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include "lib/process/cancellation.h"
#include "lib/process/finally.h"

namespace sigwalk::internal {
namespace {

// For pthread_cancel and setuid. sigfillset leaves them out.
constexpr std::uint64_t kLibcSignals = signal_bit(kCancelSignal) | signal_bit(33);

// Unwinding that starts in a handler can begin at any instruction here, and the C++ runtime
// allows that only in a function that has no destructors to run.
[[gnu::noinline]] void run_with_mask(std::uint64_t mask, Callback<void()> work) {
  const std::uint64_t before = change_mask(SIG_SETMASK, mask);
  work();
  change_mask(SIG_SETMASK, before);
}

bool clear_if_mine(Gate::Entry& entry) noexcept {
  Address self = arch::thread_pointer();
  return entry.load() == self && entry.compare_exchange_strong(self, 0);
}

}  // namespace

// A visit keeps its signal blocked, so visits do not nest. An entry of this thread's own is thus
// left from one that ended unnoticed, as by setcontext, and this visit will clear it.
Gate::Entry* Gate::enter() noexcept {
  const Address self = arch::thread_pointer();
  const std::size_t home = self * 0x9e3779b97f4a7c15 >> 40;
  for (std::size_t distance = 0; distance < kEntries; ++distance) {
    Entry& entry = entries_[(home + distance) % kEntries];
    Address seen = 0;
    if (entry.compare_exchange_strong(seen, self) || seen == self) return &entry;
  }
  return nullptr;
}

bool Gate::remove_this_thread() noexcept {
  bool was_inside = false;
  for (Entry& entry : entries_) was_inside = clear_if_mine(entry) || was_inside;
  return was_inside;
}

void Gate::remove_other_threads() noexcept {
  for (Entry& entry : entries_) {
    if (entry.load() != 0 && entry.load() != arch::thread_pointer()) entry.store(0);
  }
}

// It polls, so that a handler's exit costs no more than a store.
void Gate::wait_until_empty(Callback<bool()> is_too_late) const {
  for (const Entry& entry : entries_) {
    while (entry.load() != 0 && !is_too_late()) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

void Visit::make(Gate& gate, const ucontext_t& context, Callback<void(Visit&)> work) {
  const int saved_errno = errno;
  Visit visit(gate.enter(), context);
  bool has_returned = false;
  const auto leave = [&] {
    visit.step_out();
    // Only a return from the handler is sure to restore the mask.
    if (!has_returned) change_mask(SIG_UNBLOCK, visit.blocked_ & ~interrupted_mask(context));
  };
  const Finally finally(leave);
  if (visit.entry_ != nullptr) work(visit);
  has_returned = true;
  errno = saved_errno;
}

void Visit::step_out() noexcept {
  if (entry_ != nullptr) clear_if_mine(*std::exchange(entry_, nullptr));
}

void Visit::with_signals_let_in(int our_signal, Callback<void()> work) {
  blocked_ = signal_bit(our_signal) | kLibcSignals;
  run_with_mask(interrupted_mask(context_) | blocked_, work);
  blocked_ = ~kFaultSignals;
}

std::size_t Visit::stack_left() const noexcept {
  const stack_t& stack = context_.uc_stack;
  const std::size_t below = address_of(__builtin_frame_address(0)) - address_of(stack.ss_sp);
  return below < stack.ss_size ? below : SIZE_MAX;
}

}  // namespace sigwalk::internal
