// The library that `sigwalk record` preloads. It answers a signal with a stack trace.
//
// All that can be done from outside is the recorder's job: it finds the threads, and holds the perf
// events that signal them. So the agent has no thread, descriptor, lock or heap, and prints
// nothing. Its hooks keep it out of the program's way, or have it stand aside for good.
//
// musl's loader obeys LD_PRELOAD too, so the agent refers only weakly to what glibc alone has.
// tools/record/filter.cc lists the system calls that it makes.

#ifndef SIGWALK_TOOLS_AGENT_AGENT_H_
#define SIGWALK_TOOLS_AGENT_AGENT_H_

#include <atomic>
#include <cerrno>
#include <cstdint>

#include "tools/mailbox.h"

#define SIGWALK_AGENT_PER_THREAD [[gnu::tls_model("initial-exec")]] thread_local

namespace sigwalk::tool {

struct Agent {
  // 0 unless it samples. Storing it releases the rest to threads and handlers.
  std::atomic<int> signal{0};
  // A Visit increments this and then loads `signal`; stand_aside() clears that, and then this is
  // loaded. Both are sequentially consistent, so one side sees the other.
  std::atomic<int> visits{0};
  // Whether the mailbox and the unwinder's caches are mapped. It orders nothing.
  std::atomic<bool> has_memory{false};
  Mailbox* mailbox = nullptr;
  pid_t pid = 0;
  int event_descriptor = -1;  // As in the mailbox, which a late signal may find unmapped.
  char name[sizeof Header::process_name] = {};
};
extern Agent agent;

// While one is true, the agent's memory stays, the program sets no filter that forbids the agent's
// system calls, and no handler interrupts this thread. It keeps errno. It is false if the agent has
// stood aside, and in a child of vfork or of a raw clone, whose `agent` is its parent's.
class Visit {
 public:
  enum class From { program, handler };  // The handler has all signals blocked already.

  explicit Visit(From from = From::program);
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();
  explicit operator bool() const { return is_inside_; }

 private:
  int saved_errno_ = errno;
  bool has_blocked_ = false;
  bool is_inside_ = false;
  std::uint64_t mask_ = 0;
};

// Only the first call does anything. Another library's constructor may need it before ours runs.
void start_agent();

// In a Visit. When it returns, no more signals come.
void stand_aside(Reason reason);

// Outside a Visit. When it returns, other threads have left the agent too, and its memory is free.
void withdraw(Reason reason);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_AGENT_AGENT_H_
