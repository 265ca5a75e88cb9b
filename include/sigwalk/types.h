// The plain values that sigwalk's functions take and return.

#ifndef SIGWALK_TYPES_H_
#define SIGWALK_TYPES_H_

#include <cstddef>
#include <cstdint>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"

namespace sigwalk {

// Why a trace ended. Only `root` claims that it is complete.
enum class Stop {
  root,           // Unwind rules gave every frame, and say that the last is the outermost.
  end_of_chain,   // The next link is no frame. Healthy frame-pointer chains end so too.
  unreadable,     // The next frame lies in memory that cannot be read.
  unknown_stack,  // The next frame lies in foreign memory, under Foreign::stop.
  buffer_full,    // There was another frame and no room for it.
  visitor,        // The visitor returned false.
};

// The enumerator's name, such as "end_of_chain"; "invalid" for any other value.
SIGWALK_INTERNAL_HIDDEN constexpr const char* to_string(Stop stop) noexcept {
  switch (stop) {
    case Stop::root:
      return "root";
    case Stop::end_of_chain:
      return "end_of_chain";
    case Stop::unreadable:
      return "unreadable";
    case Stop::unknown_stack:
      return "unknown_stack";
    case Stop::buffer_full:
      return "buffer_full";
    case Stop::visitor:
      return "visitor";
  }
  return "invalid";
}

// How to read memory that is neither the thread's own stack nor a registered one.
enum class Foreign {
  copy,   // Have the kernel copy it. Safe even against a racing munmap.
  cache,  // Probe each page once and trust it until forget(). The caller takes the risk.
  stop,   // Do not read it.
};

struct Options {
  std::size_t skip = 0;  // Innermost frames to leave out.
  Foreign foreign = Foreign::copy;
  // A promise that the walk starts from the saved registers of a suspended fiber, that no
  // thread resumes or frees it until the walk returns, and that no protection key keeps the
  // caller out of its stack. If that stack is registered, the walk then makes no system
  // call. If the promise is broken, the walk may fault.
  bool parked = false;
};

struct Trace {
  std::size_t depth;  // Frames stored or visited.
  Stop stop;
};

// Where a walk starts. Any values are safe.
struct Registers {
  std::uintptr_t pc = 0;
  std::uintptr_t sp = 0;
  std::uintptr_t fp = 0;
  std::uintptr_t lr = 0;  // aarch64 only.
  bool pc_is_return_address = false;
};

struct Frame {
  void* pc;  // Without authentication bits.
  // The frame pointer at `pc`: __builtin_frame_address(0) in a function that
  // keeps one. It has not been checked yet, so read it with safe_read() only.
  std::uintptr_t frame_address;
  bool pc_is_return_address;

  // The address to look up for a name or a line. A return address follows its call, and
  // may belong to the next line or function, so for one this is pc - 1.
  [[nodiscard]] SIGWALK_INTERNAL_HIDDEN void* instruction() const noexcept {
    return internal::pointer_to(internal::address_of(pc) - (pc_is_return_address ? 1 : 0));
  }
};

// The addresses [low, high).
struct StackBounds {
  std::uintptr_t low;
  std::uintptr_t high;
};

// The system call that finds out whether memory can be read.
enum class Probe {
  process_vm_readv,  // The default.
  rt_sigprocmask,    // The fallback: check a page, then load from it.
};

}  // namespace sigwalk

#endif  // SIGWALK_TYPES_H_
