// Stops all other threads for a report, from a signal handler.
//
// A Handshake cannot do this: it needs a start(), takes locks and allocates, and lets each thread
// go before it asks the next. Here all are asked at once. Each one's handler hands over its context
// and waits, so it needs little more stack than the kernel's frame, and the reporter does the
// walking.
//
// All but pause_if_asked() needs the turn.

#ifndef SIGWALK_LIB_CRASH_OTHER_THREADS_H_
#define SIGWALK_LIB_CRASH_OTHER_THREADS_H_

#include <ucontext.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "lib/os/futex.h"
#include "lib/os/tasks.h"
#include "sigwalk/types.h"

namespace sigwalk::internal {

// All zeros is ready for use.
class OtherThreads {
 public:
  static constexpr std::size_t kCapacity = 16384;

  enum class Sight {
    paused,
    asleep,  // It did not stop, but the kernel told where it sleeps.
    none,
    gone,
  };

  // A signal ends some system calls with EINTR, and few programs expect that of sleep().
  enum class Sleepers { wake, leave };

  // As a WalkHook takes them.
  using Walk = Callback<void(const ucontext_t*, const Registers&)>;

  // Lists the threads, and sends `signal` to those that take it; to none if it is 0. False if they
  // cannot be listed. Among a thousand running threads ours seldom gets a processor, so this and
  // the next call `progress` for each thread.
  bool ask(int signal, Sleepers sleepers, Callback<void()> progress) noexcept;

  // Returns when all have stopped that are going to, and within two seconds.
  void wait_for_answers(Callback<void()> progress) noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_.load(); }
  [[nodiscard]] std::size_t unlisted() const noexcept { return unlisted_; }
  [[nodiscard]] pid_t tid(std::size_t index) const noexcept { return threads_[index].tid.load(); }
  [[nodiscard]] const char* name(std::size_t index) const noexcept { return threads_[index].name; }

  // What `walk` has found counts only if the result is `paused` or `asleep`.
  [[nodiscard]] Sight look_at(std::size_t index, Walk walk) const noexcept;

  void release() noexcept;

  // In a handler of any other thread.
  void pause_if_asked(const ucontext_t& context) noexcept;

 private:
  struct Thread {
    // The round, until the thread replaces that by the address of its context; and 0 once it has
    // gone on. So a handler that is late for one round cannot answer in the next. Storing the
    // address releases the context and the stack to the reporter.
    std::atomic<std::uint64_t> answer;
    std::atomic<pid_t> tid;  // It only says which answer to try.
    Task task;
    ThreadName name;
    bool was_asked;
    bool is_given_up;
  };

  void send_if_taken(Thread& thread, std::uint64_t blocked_signals) const noexcept;
  [[nodiscard]] bool is_awaited(const Thread& thread) const noexcept;

  // Stamped, and with a top bit that no address has; 0 between rounds. Clearing it releases the
  // reporter's reads to the paused handlers. All atomics here are sequentially consistent.
  std::atomic<std::uint64_t> round_;
  std::atomic<std::size_t> size_;  // It releases each new entry to the handlers.
  Bell answered_;
  Bell released_;
  std::uint32_t rounds_;
  int signal_;
  Sleepers sleepers_;
  std::size_t unlisted_;
  Thread threads_[kCapacity];
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_CRASH_OTHER_THREADS_H_
