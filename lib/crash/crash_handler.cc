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

void report_crash(const Delivery& delivery, Shelter::Fate fate) {
  const ReportSettings settings{crash_descriptor, crash_stops_threads, crash_walk};
  Shelter::enter(fate, delivery.context != nullptr ? interrupted_mask(*delivery.context) : 0,
                 [&](const Shelter& shelter) { write_crash_report(shelter, settings, delivery); });
}

// False if the caller must call the layer's earlier handler.
[[gnu::noinline]] bool report_and_pass_on(Delivery& delivery, std::size_t layer) {
  delivery.check();
  if (delivery.may_be_fault()) Shelter::break_off_if_inside();
  CaughtSignal& caught = caught_signals[delivery.signal];
  const struct sigaction& next = caught.next_action(layer);
  if (next.sa_handler == SIG_IGN && !delivery.may_be_fault()) return true;

  const int saved_errno = errno;
  // A later handler that passes signals on to ours calls it with its own mask.
  const std::uint64_t mask = change_mask(SIG_SETMASK, kAllSignals);
  const bool dies = delivery.is_direct && is_fatal(delivery, next);
  const bool is_crash = caught.awaits_report();
  if (is_crash) pending_crash.begin();
  const bool has_turn = (is_crash || delivery.is_direct) && report_turn.take([&] {
    if (delivery.context != nullptr) Shelter::pause_if_asked(*delivery.context);
  });
  // Meanwhile another thread may have reported this signal.
  if (has_turn && caught.awaits_report())
    report_crash(delivery, dies ? Shelter::Fate::dies : Shelter::Fate::goes_on);
  const bool is_passed_on = caught.pass_on(delivery, layer);
  if (is_crash && !dies) pending_crash.hand_over();
  if (has_turn && !dies) report_turn.release();
  errno = saved_errno;
  change_mask(SIG_SETMASK, mask);
  return is_passed_on;
}

template <std::size_t Layer>
[[gnu::noinline]] void on_crash(int signal, siginfo_t* info, void* context) {
  Delivery delivery{on_crash<Layer>, signal, info, static_cast<ucontext_t*>(context),
                    callers_registers()};
  if (!report_and_pass_on(delivery, Layer))
    call_handler(caught_signals[signal].earlier_action(Layer), signal, info, context);
}

constexpr EntryPoints kEntryPoints = {on_crash<0>, on_crash<1>, on_crash<2>, on_crash<3>,
                                      on_crash<4>, on_crash<5>, on_crash<6>, on_crash<7>};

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
  keep_loaded(address_of(kEntryPoints[0]));
  keep_loaded(address_of(walk));
  [[maybe_unused]] static const int once = std::atexit(wait_before_exit);

  const auto lock = lock_actions();
  crash_descriptor = options.descriptor;
  crash_stops_threads = options.stop_other_threads;
  crash_walk = walk;
  for (int signal = 1; signal <= kLastSignal; ++signal) {
    if ((wanted & signal_bit(signal)) != 0) {
      caught_signals[signal].take(signal, kEntryPoints);
    } else {
      caught_signals[signal].give_back(signal, kEntryPoints);
    }
  }
  return {};
}

}  // namespace sigwalk::internal
