// The handler of fatal signals. After the report the process must die as it would have, and only
// the kernel can deliver a signal exactly as an action asks. So the handler puts the earlier action
// back, queues the same signal again, and returns. The signal then arrives with the original
// registers and siginfo: for the earlier handler, or for the core file.

#include "sigwalk/crash_handler.h"

#include <fcntl.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "lib/abi.h"
#include "lib/crash/report.h"
#include "lib/crash/shelter.h"
#include "lib/crash/turn.h"
#include "lib/errors.h"
#include "lib/os/file.h"
#include "lib/os/signals.h"
#include "lib/process/locks.h"

namespace sigwalk::internal {
namespace {

struct CaughtSignal {
  // Setting it releases the actions to handlers on any thread. The handler that clears it puts
  // `earlier` back.
  std::atomic<bool> is_armed{false};
  struct sigaction earlier {};
  // What `earlier` was before we were installed a second time, over a handler that had replaced
  // ours. That one may pass the signal back to us, and then it must go here.
  struct sigaction earliest {};
  std::atomic<long> last_passed_on_by{0};  // A thread's id. It orders nothing.
};

CaughtSignal caught_signals[kLastSignal + 1];

// Stored before any signal is armed. A handler that races with a second installation may get some
// of each, which does no harm.
std::atomic<int> crash_descriptor{2};
std::atomic<bool> crash_stops_threads{true};
std::atomic<WalkHook> crash_walk{nullptr};

// The kernel forces a fault on a process that ignores it. Of other signals, the first process of a
// namespace gets only those that it handles.
Shelter::Fate fate_after(const siginfo_t& info, const struct sigaction& earlier) {
  const bool dies = !has_handler(earlier) &&
                    (is_fault(info) || (earlier.sa_handler == SIG_DFL && os::process_id() != 1));
  return dies ? Shelter::Fate::dies : Shelter::Fate::goes_on;
}

// Running out of descriptors is a common way to crash, and names and threads need one. So this
// thread, which is about to die, takes a copy of the table, where closing one affects nobody.
void free_a_descriptor(int needed) {
  constexpr long kCloseRange = 436;  // From Linux 5.9 on.
  constexpr Address kUnshare = 2;
  const Address victim = needed == 0 ? 1 : 0;
  if (File("/").is_out_of_descriptors()) arch::system_call(kCloseRange, victim, victim, kUnshare);
}

void report_crash(const CaughtSignal& caught, const siginfo_t& info, const ucontext_t& context) {
  if (!report_turn.take([&] { Shelter::pause_if_asked(context); })) return;
  // Another thread may have crashed first, and passed its signal on.
  if (!caught.is_armed.load()) return;
  const ReportSettings settings{crash_descriptor, crash_stops_threads, crash_walk};
  const Shelter::Fate fate = fate_after(info, caught.earlier);
  Shelter::enter(fate, [&](const Shelter& shelter) {
    if (fate == Shelter::Fate::dies) free_a_descriptor(settings.descriptor);
    write_crash_report(shelter, settings, info, context);
  });
}

[[gnu::noinline]] void pass_on(CaughtSignal& caught, const siginfo_t& info, ucontext_t& context) {
  const int signal = info.si_signo;
  const long self = os::thread_id();
  const bool has_come_back = caught.last_passed_on_by.exchange(self) == self;
  const bool was_armed = caught.is_armed.exchange(false);
  const struct sigaction& next = has_come_back && !was_armed ? caught.earliest : caught.earlier;
  if (fate_after(info, next) == Shelter::Fate::dies) {
    set_disposition(signal, SIG_DFL);
    // The first process dies only of a fault that comes again, and these two lie behind the thread.
    if (os::process_id() == 1 && (signal == SIGTRAP || signal == SIGSYS)) __builtin_trap();
    // No other signal may come first, and the mask may be one that sigsuspend has replaced.
    set_interrupted_mask(context, ~signal_bit(signal));
  } else if (was_armed || has_come_back) {
    sigaction(signal, &next, nullptr);
  }
  if (arch::system_call(SYS_rt_tgsigqueueinfo, static_cast<Address>(os::process_id()),
                        static_cast<Address>(self), static_cast<Address>(signal),
                        address_of(&info)) != 0 &&
      !is_fault(info)) {
    send_signal(self, signal);  // A fault comes again by itself.
  }
}

void on_crash(int signal, siginfo_t* info, void* raw_context) {
  CaughtSignal& caught = caught_signals[signal];
  auto& context = *static_cast<ucontext_t*>(raw_context);
  if (is_fault(*info)) Shelter::break_off_if_inside();
  const bool is_armed = caught.is_armed.load();
  if (is_armed && caught.earlier.sa_handler == SIG_IGN && !is_fault(*info)) return;
  const int saved_errno = errno;
  // A later handler that passes signals on to ours calls it with its own mask.
  const std::uint64_t mask = change_mask(SIG_SETMASK, kAllSignals);
  const bool had_turn = report_turn.is_mine();
  if (is_armed) report_crash(caught, *info, context);
  pass_on(caught, *info, context);
  if (!had_turn && report_turn.is_mine() &&
      fate_after(*info, caught.earlier) == Shelter::Fate::goes_on) {
    report_turn.release();
  }
  errno = saved_errno;
  change_mask(SIG_SETMASK, mask);
}

void arm(int signal) {
  CaughtSignal& caught = caught_signals[signal];
  const struct sigaction present = action_of(signal);
  if (present.sa_sigaction != on_crash) {
    if (!caught.is_armed.load()) caught.earliest = present;
    caught.earlier = present;
  }
  caught.last_passed_on_by.store(0);
  caught.is_armed.store(true);
  const struct sigaction ours = action_for(on_crash, kAllSignals);
  sigaction(signal, &ours, nullptr);
}

void disarm(int signal) {
  CaughtSignal& caught = caught_signals[signal];
  if (caught.is_armed.load() && action_of(signal).sa_sigaction == on_crash) {
    sigaction(signal, &caught.earlier, nullptr);
    caught.is_armed.store(false);
  }
}

bool ends_process(int signal) {
  constexpr std::uint64_t kHarmless = signal_bit(SIGURG) | signal_bit(SIGWINCH);
  struct sigaction action {};
  return (signal_bit(signal) & ~kJobControlSignals & ~kHarmless) != 0 &&
         sigaction(signal, nullptr, &action) == 0;
}

// A thread_local would be destroyed by exit(), before the destructors that may yet overflow.
std::error_code give_thread_a_stack() {
  static const std::optional<pthread_key_t> key = [] {
    pthread_key_t made{};
    const auto destroy = [](void* stack) { delete static_cast<AlternateStack*>(stack); };
    return pthread_key_create(&made, destroy) == 0 ? std::optional(made) : std::nullopt;
  }();
  if (key && pthread_getspecific(*key) != nullptr) return {};
  auto* const stack = new (std::nothrow) AlternateStack;
  if (key && stack != nullptr && *stack && pthread_setspecific(*key, stack) == 0) return {};
  delete stack;
  return std::make_error_code(std::errc::not_enough_memory);
}

}  // namespace

std::error_code install_sized_crash_handler(const CrashOptions& given, std::size_t size,
                                            WalkHook walk) noexcept {
  const CrashOptions options = widened(given, size);
  std::uint64_t wanted = 0;
  for (const int signal : options.signals) {
    if (signal != 0 && !ends_process(signal)) return make_error(Error::bad_crash_signal);
    wanted |= signal_bit(signal);
  }
  const int flags = fcntl(options.descriptor, F_GETFL);
  if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY)
    return std::make_error_code(std::errc::bad_file_descriptor);
  if (const std::error_code error = give_thread_a_stack()) return error;
  // Without us the process would be dead at once, so a thread that was not stopped must not exit.
  [[maybe_unused]] static const int once = std::atexit([] { report_turn.wait_for_others(); });

  const auto lock = lock_actions();
  crash_descriptor = options.descriptor;
  crash_stops_threads = options.stop_other_threads;
  crash_walk = walk;
  for (int signal = 1; signal <= kLastSignal; ++signal)
    (wanted & signal_bit(signal)) != 0 ? arm(signal) : disarm(signal);
  return {};
}

}  // namespace sigwalk::internal
