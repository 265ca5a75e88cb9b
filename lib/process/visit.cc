#include "lib/process/visit.h"

#include <cerrno>
#include <chrono>
#include <thread>
#include <utility>

#include "lib/os/proc.h"
#include "lib/process/cancellation.h"
#include "lib/process/finally.h"
#include "sigwalk/memory.h"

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

bool remove(Gate::Entry& entry, Address thread) noexcept {
  if (entry.thread.load() != thread) return false;
  entry.tid.store(0, std::memory_order_relaxed);
  return entry.thread.compare_exchange_strong(thread, 0);
}

}  // namespace

std::uint64_t block_signals_for_visit() noexcept { return change_mask(SIG_BLOCK, ~kFaultSignals); }

// A cancellation that came meanwhile must land in the interrupted code, where it was aimed.
void unblock_signals_after_visit(std::uint64_t mask) noexcept {
  change_mask(SIG_SETMASK, mask | (pending_signals() & signal_bit(kCancelSignal)));
}

// The kernel has put the context on the handler's stack. The caller may be beyond its end already.
std::size_t alternate_stack_left(const ucontext_t& context) noexcept {
  const Address low = address_of(context.uc_stack.ss_sp);
  if (address_of(&context) - low >= context.uc_stack.ss_size) return SIZE_MAX;
  return greater(address_of(__builtin_frame_address(0)), low) - low;
}

// A visit keeps its signal blocked, so visits do not nest. An entry of this thread's own is thus
// left from one that ended unnoticed, and is used again.
Gate::Entry* Gate::enter() noexcept {
  const Address self = arch::thread_pointer();
  const std::size_t home = self * 0x9e3779b97f4a7c15 >> 40;
  for (std::size_t distance = 0; distance < kEntries; ++distance) {
    Entry& entry = entries_[(home + distance) % kEntries];
    Address seen = 0;
    if (entry.thread.compare_exchange_strong(seen, self) || seen == self) return &entry;
  }
  return nullptr;
}

void Gate::remove_other_threads() noexcept {
  for (Entry& entry : entries_) {
    const Address thread = entry.thread.load();
    if (thread != 0 && thread != arch::thread_pointer()) remove(entry, thread);
  }
}

// It polls, so that a handler's exit makes no system call.
bool Gate::wait_until_empty(int signal, Callback<bool()> is_too_late) {
  bool have_all_left = true;
  // First, since another caller may be waiting for this one.
  for (Entry& entry : entries_) {
    if (remove(entry, arch::thread_pointer())) have_all_left = false;
  }
  for (Entry& entry : entries_) {
    for (unsigned polls = 1; entry.thread.load() != 0 && !is_too_late(); ++polls) {
      const Address thread = entry.thread.load();
      const pid_t tid = polls % 100 == 0 ? entry.tid.load() : 0;
      if (tid != 0 && !thread_blocks(tid, signal).value_or(true) && remove(entry, thread))
        have_all_left = false;
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
  return have_all_left;
}

void Visit::make(Gate& gate, const ucontext_t& context, Callback<void(Visit&)> work) {
  const int saved_errno = errno;
  Visit visit(gate.enter(), context);
  if (visit.entry_ != nullptr) visit.guard([&] { work(visit); }, [&] { visit.step_out(); });
  errno = saved_errno;
}

// Only a return from the handler is sure to restore the mask.
void Visit::guard(Callback<void()> work, Callback<void()> cleanup) {
  bool has_returned = false;
  const auto stay = [&] {
    work();
    has_returned = true;
  };
  call_and_finally(stay, [&] {
    cleanup();
    if (has_returned) return;
    step_out();
    change_mask(SIG_UNBLOCK, blocked_ & ~interrupted_mask(context_));
  });
}

void Visit::step_out() noexcept {
  if (entry_ != nullptr) remove(*std::exchange(entry_, nullptr), arch::thread_pointer());
}

void Visit::with_signals_let_in(int our_signal, Callback<void()> work) {
  blocked_ = signal_bit(our_signal) | kLibcSignals;
  run_with_mask(interrupted_mask(context_) | blocked_, work);
  blocked_ = ~kFaultSignals;
}

void Visit::move_to(Address top, Callback<void()> work) {
  call_on_stack(top, [&] {
    const stack_t before = disable_alternate_stack();
    guard(work, [&] { restore_alternate_stack(before); });
  });
}

bool Visit::with_room(SpareStack& spare, Callback<void()> work) {
  const bool must_move = alternate_stack_left(context_) != SIZE_MAX;
  if (must_move && spare.top() == 0) return false;
  must_move ? move_to(spare.top(), work) : work();
  return true;
}

bool Visit::on_interrupted_stack(Callback<void()> work) {
  constexpr std::size_t kRoomToFindStack = 2560;
  constexpr std::size_t kRedZone = 128;
  const std::size_t left = alternate_stack_left(context_);
  if (left == SIZE_MAX) {
    work();
    return true;
  }
  const Address sp = arch::registers_of(context_).sp;
  const Address low = address_of(context_.uc_stack.ss_sp);
  const Range alternate{low, low + context_.uc_stack.ss_size};
  const auto own = left >= kRoomToFindStack ? thread_stack() : std::nullopt;
  if (!own || !Range{own->low, own->high}.contains(sp) || alternate.contains(sp)) return false;
  // The collector must see the interrupted registers, which may hold the only pointer to an object.
  const std::size_t size = alternate.high - address_of(&context_);
  const Address copy = (sp - kRedZone - size) & ~Address{15};
  load_bytes(address_of(&context_), pointer_to(copy), size);
  move_to(copy, work);
  return true;
}

}  // namespace sigwalk::internal
