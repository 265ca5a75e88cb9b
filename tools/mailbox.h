// The shared memory through which agents hand samples to the recorder.
//
// Each sample has a slot to itself and names the modules that it passes through.
// So samples need no order, and dlopen, dlclose, fork and exec need no reporting.
// A queue would stall behind a writer that was killed; here that costs one slot.

#ifndef SIGWALK_TOOLS_MAILBOX_H_
#define SIGWALK_TOOLS_MAILBOX_H_

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "sigwalk/types.h"

namespace sigwalk::tool {

// Holds the id of a System V segment. Unlike a descriptor, no program can close
// that, and unlike a file it goes away with its last user.
inline constexpr char kMailboxVariable[] = "SIGWALK_RECORD_MAILBOX";

inline constexpr std::size_t kMaxDepth = 2048;

struct SampleHeader {
  std::int64_t nanoseconds;
  std::uint32_t depth;
  std::uint32_t modules;
  Stop stop;
};

struct ModuleHeader {
  std::uintptr_t low;
  std::uintptr_t high;
  std::uintptr_t bias;  // An address in memory, less that address in the file.
  std::uint32_t build_id_size;
  std::uint32_t path_size;
};

// A SampleHeader; `depth` addresses of instructions, innermost first; and for each
// module a ModuleHeader, its build id and its path. Nothing is padded.
struct Slot {
  char bytes[kMaxDepth * sizeof(std::uintptr_t) + 8192];
};

enum class SlotState : std::uint8_t { empty, filling, full };

// It starts as zeros.
struct Mailbox {
  static constexpr std::uint64_t kMagic = 0x3130'6c61'7767'6973;  // Change it with the layout.
  static constexpr std::size_t kSlots = 2048;

  // Set before the command starts.
  std::uint64_t magic;
  std::int64_t period_nanoseconds;

  // These order nothing.
  std::atomic<bool> is_closed;
  std::atomic<std::uint64_t> dropped;
  std::atomic<std::uint64_t> samplers_started;
  std::atomic<std::uint64_t> samplers_failed;

  // `full` releases a slot's bytes from an agent to the recorder, and `empty`
  // releases them from the recorder to the agent that next acquires `filling`.
  std::atomic<SlotState> states[kSlots];
  alignas(4096) Slot slots[kSlots];
};

static_assert(std::atomic<SlotState>::is_always_lock_free &&
              std::atomic<std::uint64_t>::is_always_lock_free);

}  // namespace sigwalk::tool

#endif  // SIGWALK_TOOLS_MAILBOX_H_
