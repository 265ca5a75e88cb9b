#include "lib/crash/shelter.h"

#include <atomic>
#include <csetjmp>

#include "lib/crash/turn.h"
#include "lib/os/signals.h"
#include "lib/os/stacks.h"
#include "sigwalk/internal/zero_filled.h"

namespace sigwalk::internal {
namespace {

// A report takes some 20 KiB, and the rest is for the signals that break it off.
alignas(16) char shelter_stack[128 << 10];

ZeroFilled<OtherThreads> threads_of_report;

// Of the innermost survive(). Only the thread with the turn uses it, and storing it releases the
// buffer to that thread's handlers.
std::atomic<sigjmp_buf*> way_out{nullptr};

// A thread that has only been waiting for a processor has one when it takes the watchdog's signal,
// and then makes progress. So it takes two signals in a row to break work off. Only the thread with
// the turn and its handler use this, and it orders nothing.
std::atomic<bool> is_warned{false};

void on_borrowed_signal(int, siginfo_t* info, void* context) {
  if (!report_turn.is_mine()) return Shelter::pause_if_asked(*static_cast<ucontext_t*>(context));
  if (info->si_code == SI_TIMER && is_warned.exchange(true)) Shelter::break_off_if_inside();
}

// SIGURG comes first, since a stray one does no harm and sending it cannot fail.
int borrow_signal_outside(std::uint64_t avoided) {
  const auto borrow = [&](int signal) {
    const struct sigaction present = action_of(signal);
    const struct sigaction ours = action_for(on_borrowed_signal, kAllSignals);
    // The child of a fork may have been left with ours.
    return (avoided & signal_bit(signal)) == 0 &&
           (present.sa_handler == SIG_DFL || present.sa_sigaction == on_borrowed_signal) &&
           sigaction(signal, &ours, nullptr) == 0;
  };
  if (borrow(SIGURG)) return SIGURG;
  for (int signal = SIGRTMAX; signal >= SIGRTMIN; --signal) {
    if (borrow(signal)) return signal;
  }
  return 0;
}

// A signal that the host blocks may be in use, by signalfd or sigwait. One that is pending is.
int borrow_signal(std::uint64_t hosts_mask) {
  const int unblocked = borrow_signal_outside(hosts_mask | pending_signals());
  return unblocked != 0 ? unblocked : borrow_signal_outside(pending_signals());
}

// A thread that is slow to take a real-time signal would be killed by it later.
void give_back(int signal) {
  if (signal == 0 || action_of(signal).sa_sigaction != on_borrowed_signal) return;
  discard_pending(signal);
  set_disposition(signal, SIG_DFL);
}

}  // namespace

OtherThreads& Shelter::other_threads() noexcept { return *threads_of_report.get(); }

void Shelter::pause_if_asked(const ucontext_t& context) noexcept {
  threads_of_report->pause_if_asked(context);
}

void Shelter::enter(Fate fate, std::uint64_t hosts_mask, Callback<void(Shelter&)> work) noexcept {
  call_on_stack(address_of(shelter_stack) + sizeof shelter_stack, [&] {
    const stack_t alternate = disable_alternate_stack();
    way_out.store(nullptr);  // The parent of a fork may have left one.
    Shelter shelter;
    shelter.fate_ = fate;
    shelter.signal_ = borrow_signal(hosts_mask);
    shelter.timer_ =
        create_thread_timer(CLOCK_MONOTONIC, static_cast<pid_t>(os::thread_id()), shelter.signal_);
    shelter.survive([&] {
      change_mask(SIG_UNBLOCK, kFaultSignals | signal_bit(shelter.signal_));
      work(shelter);
      change_mask(SIG_SETMASK, kAllSignals);
    });
    if (shelter.timer_ >= 0)
      arch::system_call(SYS_timer_delete, static_cast<Address>(shelter.timer_));
    if (fate == Fate::goes_on) {
      other_threads().release();
      give_back(shelter.signal_);
    }
    restore_alternate_stack(alternate);
  });
}

bool Shelter::survive(Callback<void()> work) const noexcept {
  sigjmp_buf* const outer = way_out.load();
  sigjmp_buf here;
  note_progress();
  if (sigsetjmp(here, 1) != 0) {
    way_out.store(outer);
    return false;
  }
  way_out.store(&here);
  work();
  way_out.store(outer);
  return true;
}

void Shelter::break_off_if_inside() noexcept {
  sigjmp_buf* const target = report_turn.is_mine() ? way_out.load() : nullptr;
  if (target != nullptr) siglongjmp(*target, 1);
}

void Shelter::note_progress() const noexcept {
  constexpr timespec kPeriod{2, 500'000'000};
  const itimerspec setting{kPeriod, kPeriod};
  is_warned.store(false);
  if (timer_ >= 0)
    arch::system_call(SYS_timer_settime, static_cast<Address>(timer_), 0, address_of(&setting));
}

}  // namespace sigwalk::internal
