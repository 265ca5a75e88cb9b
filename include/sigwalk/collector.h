// Sampling a language runtime whose stack lives in a garbage collector's memory.
// Header-only. docs/collectors.md says which recipe to choose.
//
// Sampler applies these by itself. A handler of your own does this:
//
//   void on_sample(int, siginfo_t* info, void* interrupted) {
//     auto& context = *static_cast<ucontext_t*>(interrupted);
//     if (sigwalk::defer_signal(*info, context)) return;
//     if (sigwalk::collector_is_busy(runtime, context)) return charge_to_collector();
//     read_the_interpreters_stack();
//   }

#ifndef SIGWALK_COLLECTOR_H_
#define SIGWALK_COLLECTOR_H_

#include <sys/syscall.h>
#include <sys/types.h>
#include <ucontext.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <system_error>

#include "sigwalk/internal/config.h"
#include "sigwalk/internal/os/system_calls.h"
#include "sigwalk/internal/signals/deferral_table.h"
#include "sigwalk/internal/signals/signal_mask.h"

namespace sigwalk {

// Either function may be null. Both are given `data`.
struct Runtime {
  // Stores up to `capacity` of thread `tid`'s frames, innermost first, as words
  // that mean something to the runtime, and returns how many.
  std::size_t (*add_frames)(void* data, pid_t tid, std::uintptr_t* frames,
                            std::size_t capacity) = nullptr;
  // Whether the calling thread may be inside the collector. It runs in a signal
  // handler, and must neither wait nor touch managed memory. It must be true for the whole of
  // each call into the collector: testing the collector's lock is not enough.
  bool (*is_busy)(void* data) = nullptr;
  void* data = nullptr;
};

// Which stack the handler of a Sampler or Handshake runs on. It matters only in threads that have
// an alternate stack (sigaltstack). Go and OCaml give each thread one, since their own stacks have
// no room for a handler. But most collectors fail if they stop a thread that is on it.
enum class HandlerStack {
  automatic,    // With a Runtime, `interrupted`. Else the alternate stack, safely for collectors.
  alternate,    // Your promise that a collector may stop a thread there.
  interrupted,  // The stack that the thread was running on.
};

// Whether a handler must leave managed memory alone. A collector drops its lock
// before its SIGSEGV handler returns, and a barrier hit in between is fatal, so
// this is also true wherever SIGSEGV was blocked. Async-signal-safe.
SIGWALK_INTERNAL_HIDDEN inline bool collector_is_busy(const Runtime& runtime,
                                                      const ucontext_t& context) noexcept {
  return (internal::interrupted_mask(context) & internal::signal_bit(SIGSEGV)) != 0 ||
         (runtime.is_busy != nullptr && runtime.is_busy(runtime.data));
}

// Postpones this thread's samples until the outermost scope ends. It makes a system
// call only if one was postponed. Async-signal-safe. It must end, and on the thread
// where it began: do not longjmp past it, or switch fibers inside it. A postponed
// signal is blocked meanwhile, and a thread or program started inside would inherit that.
class DeferSamples {
 public:
  SIGWALK_INTERNAL_HIDDEN DeferSamples() noexcept
      : slot_(internal::deferrals->find() != nullptr ? nullptr : &internal::deferrals->open()) {}
  DeferSamples(const DeferSamples&) = delete;
  DeferSamples& operator=(const DeferSamples&) = delete;

  SIGWALK_INTERNAL_HIDDEN ~DeferSamples() {
    if (slot_ == nullptr) return;
    const std::uint64_t blocked =
        internal::DeferralTable::close(*static_cast<internal::Deferral*>(slot_));
    if (SIGWALK_INTERNAL_UNLIKELY(blocked != 0)) internal::change_mask(SIG_UNBLOCK, blocked);
  }

 private:
  void* slot_;  // Null in an inner scope. Untyped: a member of a hidden type would hide this class.
};

// Call it first in a handler, and return at once if it says true: the thread is in a
// DeferSamples scope, and the same signal will come again when that ends.
// Async-signal-safe.
SIGWALK_INTERNAL_HIDDEN inline bool defer_signal(const siginfo_t& info,
                                                 ucontext_t& context) noexcept {
  using internal::Address;
  internal::Deferral* const scope = internal::deferrals->find();
  if (scope == nullptr) return false;
  // The kernel keeps the signal, pending and blocked, so it stays a signal in every
  // way: it merges with later ones, and is discarded if its handler is removed.
  const std::uint64_t bit = internal::signal_bit(info.si_signo);
  scope->blocked_signals.fetch_or(bit, std::memory_order_relaxed);
  internal::change_mask(SIG_BLOCK, bit);  // The handler may have SA_NODEFER.
  internal::set_interrupted_mask(context, internal::interrupted_mask(context) | bit);
  internal::arch::system_call(SYS_rt_tgsigqueueinfo,
                              static_cast<Address>(internal::os::process_id()),
                              static_cast<Address>(internal::os::thread_id()),
                              static_cast<Address>(info.si_signo), internal::address_of(&info));
  return true;
}

// Keeps `signal` blocked while the present handlers of `handled` run: a collector's
// for SIGSEGV, and for the signals with which it stops and resumes threads. If one of
// them has no handler, it changes nothing. Call it while no one else changes them.
SIGWALK_INTERNAL_HIDDEN inline std::error_code block_during_handlers(
    int signal, std::initializer_list<int> handled) noexcept {
  for (const bool is_rehearsal : {true, false}) {
    for (const int other : handled) {
      struct sigaction action {};
      if (sigaction(other, nullptr, &action) != 0 || action.sa_handler == SIG_DFL ||
          action.sa_handler == SIG_IGN || sigaddset(&action.sa_mask, signal) != 0) {
        return std::make_error_code(std::errc::invalid_argument);
      }
      if (!is_rehearsal && sigaction(other, &action, nullptr) != 0) {
        return {errno, std::generic_category()};
      }
    }
  }
  return {};
}

}  // namespace sigwalk

#endif  // SIGWALK_COLLECTOR_H_
