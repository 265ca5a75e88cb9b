// How a Sampler and a Handshake start, stop, fork and are destroyed. Each has one LifeCycle, and
// makes a Run at each start(). Any thread may call at any time, so stop() goes in steps:
//
//   1. With the state lock, it closes the run to handlers and silences it.
//   2. Without it, it waits for all threads that still use the run (see INSIDE in visit.h).
//   3. With it, it gives the signal back, and the run is over.

#ifndef SIGWALK_LIB_PROCESS_LIFE_CYCLE_H_
#define SIGWALK_LIB_PROCESS_LIFE_CYCLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <system_error>

#include "lib/process/locks.h"
#include "lib/process/signal_claims.h"
#include "lib/process/visit.h"

namespace sigwalk::internal {

inline constexpr std::size_t kMaxDepth = 65535;

// All but on_signal() and wait_for_threads() are called with the state lock.
class Run {
 public:
  explicit Run(SignalUse use) : signal_use(use) {}
  virtual ~Run() = default;

  // `results` is the run's to fill, and outlasts it. If this fails, the run is stopped as usual.
  virtual std::error_code begin(std::shared_ptr<void>& results) = 0;
  virtual bool on_signal(Visit& visit, const siginfo_t& info, ucontext_t& context) = 0;

  // The three steps of stop(). After silence() the run sends no signal.
  virtual void silence() noexcept = 0;
  virtual void wait_for_threads() noexcept {}
  virtual void end() noexcept {}

  // In the child of a fork; true if the run goes on there. Threads that are gone may have been
  // changing it, so it may rely only on what is whole after every single store.
  virtual bool go_on_in_child() noexcept = 0;

  const SignalUse signal_use;
};

// Reused but never freed, so a call or a handler may race with a global's destructor, at exit.
class LifeCycle {
 public:
  // The one member of a Sampler or Handshake. The first start() sets it, and so releases the
  // LifeCycle to other threads and to handlers.
  using Handle = std::atomic<void*>;

  struct State {
    std::shared_ptr<Run> running;  // Null once stop() has begun.
    std::shared_ptr<void> results;
    std::uint64_t short_of_stack = 0;
  };

  static std::error_code start(Handle& handle, const std::shared_ptr<Run>& run);
  static void stop(const Handle& handle) noexcept;
  static void destroy(Handle& handle) noexcept;
  static void take_over_all() noexcept;  // In the child of a fork.

  // It takes the state lock unless the caller has that.
  static State state(const Handle& handle);

  template <class SomeRun>
  static std::shared_ptr<SomeRun> running(const Handle& handle) {
    return std::static_pointer_cast<SomeRun>(state(handle).running);
  }

  // In a handler, with all but kFaultSignals blocked. True if it served a handshake.
  bool deliver(const siginfo_t& info, ucontext_t& context);

 private:
  static LifeCycle* take_unused();
  void finish(const std::shared_ptr<Run>& run, std::unique_lock<Lock> lock) noexcept;
  void forget_results();

  // Both are stored under the state lock. run_ is set from start() to the last step of stop(),
  // and is_open_ to the first. is_open_ releases the run to handlers on any thread (see Gate).
  std::atomic<Run*> run_{nullptr};
  std::atomic<bool> is_open_{false};
  std::atomic<std::uint64_t> short_of_stack_{0};  // It only counts, in handlers.
  Gate gate_;

  std::shared_ptr<Run> owner_;  // Of run_.
  std::shared_ptr<void> results_;
  bool is_inherited_ = false;  // results_ is the parent process's.
  bool is_in_use_ = false;
  LifeCycle* next_ = nullptr;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_PROCESS_LIFE_CYCLE_H_
