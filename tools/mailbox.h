// The shared memory through which agents write to the recorder.
//
// A message is a chain of cells that its writer has claimed for itself. A queue would stall behind
// a writer that was killed; here that costs a few cells. Each sample describes the modules that it
// passes through, so dlopen and dlclose need no reporting.

#ifndef SIGWALK_TOOLS_MAILBOX_H_
#define SIGWALK_TOOLS_MAILBOX_H_

#include <linux/futex.h>
#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/types.h"

namespace sigwalk::tool {

// Holds the id of a System V segment. Unlike a descriptor, no program can close
// that, and unlike a file it goes away with its last user.
inline constexpr char kMailboxVariable[] = "SIGWALK_RECORD_MAILBOX";

// Holds the number of seccomp filters that an agent is known to survive, in four digits.
inline constexpr char kFiltersVariable[] = "SIGWALK_RECORD_FILTERS";

inline constexpr std::size_t kMaxDepth = 2048;

enum class Subject : std::uint8_t {
  // Followed by `depth` addresses of instructions, innermost first; and then for each module a
  // ModuleHeader, its build id and its path. Nothing is padded.
  sample,
  process_started,  // By exec or by fork.
  thread_started,
  // The writers of these two wait for an answer.
  signal_changed,
  filter_proposed,  // Followed by a seccomp filter's instructions.
};

// Why an agent has stood aside.
enum class Reason : std::uint8_t {
  none,
  other_libc,
  thread_sanitizer,
  both_signals,
  alternate_stack,
  sandbox,
  memory_limit,
  many_threads,
};

struct Header {
  std::uint64_t serial;  // From Mailbox::serials.
  std::uint32_t size;    // Of the whole message.
  pid_t pid;             // Both are as the process sees them, in its own namespace.
  pid_t tid;
  char process_name[32];  // Neither need be terminated.
  char thread_name[16];
  Subject subject;

  // Of the process.
  Reason reason;
  int signal;  // What its threads are to be sent, or 0.
  bool has_timers;
  std::uintptr_t mailbox_address;

  // Of a sample.
  std::int64_t nanoseconds;
  std::uint32_t depth;
  Stop stop;
};

struct ModuleHeader {
  std::uintptr_t low;
  std::uintptr_t high;
  std::uintptr_t bias;  // An address in memory, less that address in the file.
  std::uint32_t build_id_size;
  std::uint32_t path_size;
};

struct Cell {
  char bytes[508];
  std::uint32_t next;
};

// Only a message's first cell gets beyond `claimed`.
enum class CellState : std::uint8_t { empty, claimed, posted, granted, refused };

// It starts as zeros.
struct Mailbox {
  static constexpr std::uint64_t kMagic = 0x3330'6c61'7767'6973;  // Change it with the layout.
  static constexpr std::uint32_t kCells = 8192;

  // It orders nothing.
  [[nodiscard]] bool is_attended() const {
    const int lock = __atomic_load_n(&held_by_recorder.__data.__lock, __ATOMIC_RELAXED);
    return !is_closed && (lock & FUTEX_OWNER_DIED) == 0;
  }

  // Set before the command starts.
  std::uint64_t magic;
  std::int64_t period_nanoseconds;
  int event_descriptor;              // The si_fd in the signals of all the recorder's perf events.
  pthread_mutex_t held_by_recorder;  // It is robust, so the kernel marks it if that is killed.

  // These order nothing.
  std::atomic<bool> is_closed;
  std::atomic<std::uint64_t> dropped;
  std::atomic<std::uint64_t> queued_signals;  // The user's, as RLIMIT_SIGPENDING counts them.

  // A writer increments this with release, and the recorder acquires it before it looks at the
  // cells. So if the recorder sees a message with a lower serial than it read, it also sees all
  // that were posted before that one was begun.
  std::atomic<std::uint64_t> serials;

  // A futex on which the recorder sleeps. Incrementing it releases what has been posted.
  std::atomic<std::uint32_t> bell;

  // `posted` releases a message from its writer to the recorder. `empty` releases a cell to the
  // writer that next acquires it, and an answer releases the recorder's deeds to the one who waits.
  std::atomic<CellState> states[kCells];
  alignas(4096) Cell cells[kCells];
};

static_assert(sizeof(Header) <= sizeof(Cell::bytes) &&
              std::atomic<CellState>::is_always_lock_free &&
              std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_MAILBOX_H_
