// A crash report with names and every thread, in one call. Needs the compiled library.
//
//   int main() {
//     sigwalk::install_crash_handler();
//
// A crash then writes this to standard error, and the process dies as it would have:
//
//   *** SIGSEGV (SEGV_MAPERR: address not mapped) at 0x10, in process 4711
//   thread 4711 "shop" crashed
//     #0 shop::Cart::total @ /srv/shop 0x1234
//     ...
//
// docs/crashes.md has the whole format.

#ifndef SIGWALK_CRASH_HANDLER_H_
#define SIGWALK_CRASH_HANDLER_H_

#include <array>
#include <csignal>
#include <cstddef>
#include <system_error>

#include "sigwalk/internal/bridge/walk_hook.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/version.h"

namespace sigwalk {

struct CrashOptions {
  // It must stay open.
  int descriptor = 2;
  // Whether to stop the other threads, and report their stacks too.
  bool stop_other_threads = true;
  // Any signals that can be caught and that end a process. Zeros are unused places.
  std::array<int, 16> signals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGABRT};
};

// A handler needs a stack to run on when the thread's own has overflowed. Make one of these at the
// start of each thread, and destroy it on that thread. If the thread has an alternate stack of
// 16 KiB or more already, this leaves it in place. Not for signal handlers.
class AlternateStack {
 public:
  SIGWALK_INTERNAL_EXPORT AlternateStack() noexcept;
  AlternateStack(const AlternateStack&) = delete;
  AlternateStack& operator=(const AlternateStack&) = delete;
  SIGWALK_INTERNAL_EXPORT ~AlternateStack();

  // False if memory ran out, and the thread is as it was.
  SIGWALK_INTERNAL_HIDDEN explicit operator bool() const noexcept { return is_in_place_; }

 private:
  void* state_ = nullptr;
  bool is_in_place_ = false;
};

namespace internal {

SIGWALK_INTERNAL_EXPORT std::error_code install_sized_crash_handler(const CrashOptions& given,
                                                                    std::size_t size,
                                                                    WalkHook walk) noexcept;
SIGWALK_INTERNAL_EXPORT bool write_all_traces_from(int descriptor, WalkHook walk) noexcept;

}  // namespace internal

inline namespace SIGWALK_INTERNAL_TLS_KIND {

// From now on each of the signals writes a report, and then goes to the action that it had before.
// The calling thread gets an AlternateStack. A later call replaces the options. After an error all
// is as it was. Not for signal handlers.
SIGWALK_INTERNAL_SIZED inline std::error_code install_crash_handler(
    const CrashOptions& options = {}) noexcept {
  SIGWALK_INTERNAL_REQUIRE_ABI();
  return internal::install_sized_crash_handler(options, sizeof options, internal::walk_for_library);
}

// Writes the stack of every thread as a crash report does, the caller's first, and lets them go on.
// It is async-signal-safe, needs no set-up, and takes up to 1 KiB of the caller's stack. False if
// the report could not be written whole.
SIGWALK_INTERNAL_SIZED inline bool write_all_traces(int descriptor = 2) noexcept {
  const bool is_whole = internal::write_all_traces_from(descriptor, internal::walk_for_library);
  asm volatile("");  // A tail call would drop the caller's frame.
  return is_whole;
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND

}  // namespace sigwalk

#endif  // SIGWALK_CRASH_HANDLER_H_
