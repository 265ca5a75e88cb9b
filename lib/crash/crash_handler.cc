#include "sigwalk/crash_handler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "lib/abi.h"
#include "lib/crash/caught_signal.h"
#include "lib/crash/pending_crash.h"
#include "lib/crash/report.h"
#include "lib/crash/shelter.h"
#include "lib/crash/turn.h"
#include "lib/errors.h"
#include "lib/os/signals.h"
#include "lib/process/locks.h"

namespace sigwalk::internal {
namespace {

CaughtSignal caught_signals[kLastSignal + 1];

// Stored before any signal is taken. A handler that races with a second installation may get some
// of each, which does no harm.
std::atomic<int> crash_descriptor{2};
std::atomic<bool> crash_stops_threads{true};
std::atomic<WalkHook> crash_walk{nullptr};

// It keeps the turn, so that no other report begins before the signal has been passed on.
void report_crash(const CaughtSignal& caught, const Delivery& delivery, Shelter::Fate fate) {
  pending_crash.begin();
  const auto let_others_see_us = [&] {
    if (delivery.context != nullptr) Shelter::pause_if_asked(*delivery.context);
  };
  // Another thread may have crashed first, and passed its signal on.
  if (!report_turn.take(let_others_see_us) || !caught.awaits_report()) return;
  const ReportSettings settings{crash_descriptor, crash_stops_threads, crash_walk};
  Shelter::enter(fate, delivery.context != nullptr ? interrupted_mask(*delivery.context) : 0,
                 [&](const Shelter& shelter) { write_crash_report(shelter, settings, delivery); });
}

[[gnu::noinline]] void on_crash(int signal, siginfo_t* info, void* context) {
  Delivery delivery{signal, info, static_cast<ucontext_t*>(context), callers_registers()};
  delivery.check_against(on_crash);
  if (delivery.may_be_fault()) Shelter::break_off_if_inside();
  CaughtSignal& caught = caught_signals[signal];
  const bool awaits_report = caught.awaits_report();
  const struct sigaction& next = caught.next_action(awaits_report);
  if (next.sa_handler == SIG_IGN && !delivery.may_be_fault()) return;

  const int saved_errno = errno;
  // A later handler that passes signals on to ours calls it with its own mask.
  const std::uint64_t mask = change_mask(SIG_SETMASK, kAllSignals);
  const bool had_turn = report_turn.is_mine();
  const bool dies = delivery.is_direct && is_fatal(delivery, next);
  if (awaits_report)
    report_crash(caught, delivery, dies ? Shelter::Fate::dies : Shelter::Fate::goes_on);
  const bool is_passed_on = caught.pass_on(delivery, next);
  if (awaits_report && !dies) {
    pending_crash.hand_over();
    if (!had_turn && report_turn.is_mine()) report_turn.release();
  }
  errno = saved_errno;
  change_mask(SIG_SETMASK, mask);
  if (!is_passed_on) call_handler(next, signal, info, context);
}

// The handler stays installed, so its code must stay loaded. dlopen is looked up because naming it
// makes the linker warn about every static program.
void keep_loaded(Address code) {
  const auto open = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_DEFAULT, "dlopen"));
  Dl_info module{};
  if (open != nullptr && dladdr(pointer_to(code), &module) != 0)
    open(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  dlerror();  // The program itself is not found, and needs no keeping.
}

void wait_before_exit() {
  report_turn.wait_for_others();
  pending_crash.wait_unless_mine();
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
  keep_loaded(address_of(&on_crash));
  keep_loaded(address_of(walk));
  [[maybe_unused]] static const int once = std::atexit(wait_before_exit);

  const auto lock = lock_actions();
  crash_descriptor = options.descriptor;
  crash_stops_threads = options.stop_other_threads;
  crash_walk = walk;
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    if ((wanted & signal_bit(signal)) != 0) {
      caught_signals[signal].take(signal, on_crash);
    } else {
      caught_signals[signal].give_back(signal, on_crash);
    }
  }
  return {};
}

}  // namespace sigwalk::internal
