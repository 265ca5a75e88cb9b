// Pauses another thread in a signal handler, so that its stack can be read from
// ordinary code. Needs the compiled library.
//
//   sigwalk::Handshake handshake;
//   if (std::error_code error = handshake.start({})) return error;
//   handshake.trace_all_threads([](const sigwalk::ThreadTrace& thread) { print(thread); });
//
// The paused thread touches no managed memory and takes no lock, and neither side
// waits for the other beyond a deadline. Only answer() is for signal handlers.

#ifndef SIGWALK_HANDSHAKE_H_
#define SIGWALK_HANDSHAKE_H_

#include <sys/types.h>
#include <ucontext.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <system_error>
#include <type_traits>

#include "sigwalk/collector.h"
#include "sigwalk/internal/bridge/bridge.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/unwind_tables.h"

namespace sigwalk {

struct HandshakeOptions {
  int signal = SIGURG;          // A Sampler may use the same one.
  bool install_handler = true;  // If false, your handler for it calls answer().
  std::chrono::nanoseconds answer_timeout = std::chrono::milliseconds(100);  // The reader's wait.
  std::chrono::nanoseconds pause_timeout = std::chrono::milliseconds(100);   // The target's.
  Runtime runtime;                                                           // For is_busy.
  HandlerStack handler_stack = HandlerStack::automatic;
};

enum class Pause {
  held,       // The thread stayed paused for the whole read.
  left,       // It gave up waiting, or jumped away. What was read may be torn: discard it.
  declined,   // It was in the collector or in a DeferSamples scope. See pause() too.
  no_answer,  // It blocks the signal or was late, the host has taken it, or nothing is started.
  no_thread,  // It has exited.
};

struct ThreadTrace {
  pid_t tid;
  Pause pause;  // Unless it is `held`, the depth is 0, and pcs[0] is null.
  void* const* pcs;
  std::size_t depth;
  Stop stop;
};

// Any thread may call any function at any time. Requests are served one by one.
class Handshake {
 public:
  SIGWALK_INTERNAL_HIDDEN constexpr Handshake() noexcept = default;
  Handshake(const Handshake&) = delete;
  Handshake& operator=(const Handshake&) = delete;
  SIGWALK_INTERNAL_EXPORT ~Handshake();

  // An error leaves it running or stopped, as it was. It goes on in the child of a fork.
  SIGWALK_INTERNAL_SIZED std::error_code start(const HandshakeOptions& options) noexcept {
    return start_sized(options, sizeof options, internal::module_hooks());
  }

  // Lets a paused thread go, waits for calls of is_busy to end, and gives the signal back.
  SIGWALK_INTERNAL_EXPORT void stop() noexcept;

  // Calls read(const ucontext_t&) while thread `tid` is paused, or not at all. The
  // thread may hold any lock, malloc's included. The signal interrupts its system calls.
  // A request for the calling thread, or from inside `read`, is declined.
  template <class Read>
  Pause pause(pid_t tid, Read&& read) {
    const auto call = [&](const ucontext_t& context) { read(context); };
    return pause_erased(tid, call);
  }

  // Calls visit(const ThreadTrace&) for each thread of the process, the caller
  // included, after they have all been paused in turn. Native stacks are not managed
  // memory, so no thread declines.
  template <class Visit>
  std::error_code trace_all_threads(const UnwindTables& tables, Visit&& visit,
                                    std::size_t max_depth = 256) {
    const auto call = [&](const ThreadTrace& trace) { visit(trace); };
    return trace_erased(tables, call, max_depth);
  }

  // The same by rules on demand, as with `exact`.
  template <class Visit, class = std::enable_if_t<std::is_invocable_v<Visit&, const ThreadTrace&>>>
  std::error_code trace_all_threads(Visit&& visit, std::size_t max_depth = 256) {
    return trace_all_threads(UnwindTables(), visit, max_depth);
  }

  // For a handler of your own, on every delivery: signals merge, so any may carry a
  // request. True if there was one. Call it before defer_signal().
  SIGWALK_INTERNAL_EXPORT bool answer(const ucontext_t& context) noexcept;

 private:
  SIGWALK_INTERNAL_EXPORT std::error_code start_sized(const HandshakeOptions& given,
                                                      std::size_t size,
                                                      const internal::ModuleHooks& hooks,
                                                      internal::SharedLayout layout = {}) noexcept;
  SIGWALK_INTERNAL_EXPORT Pause pause_erased(pid_t tid,
                                             internal::Callback<void(const ucontext_t&)> read);
  SIGWALK_INTERNAL_EXPORT std::error_code trace_erased(
      const UnwindTables& tables, internal::Callback<void(const ThreadTrace&)> visit,
      std::size_t max_depth);

  // Set by the first start(), which releases it to other threads and to handlers.
  std::atomic<void*> state_{nullptr};
};

}  // namespace sigwalk

#endif  // SIGWALK_HANDSHAKE_H_
