// What a walk knows of the thread that it runs on.

#ifndef SIGWALK_INTERNAL_MEMORY_THREAD_H_
#define SIGWALK_INTERNAL_MEMORY_THREAD_H_

#include <cstddef>

#include "sigwalk/internal/address.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/memory/page_bitmap.h"
#include "sigwalk/internal/memory/stack_source.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {
inline namespace SIGWALK_INTERNAL_REVISION {

inline constexpr std::size_t kMaxThreadStateSize = 512;

// Get one only inside a noinline function, and do not keep it past a call to
// the user's code: a fiber can move to another thread, and compilers assume
// that the address of TLS never changes.
struct Thread {
  StackSource source;
  Range stack;
  PageBitmap* pages;
};

// Just enough of a Thread to use its kept streak, which holds only below `stack_high`.
struct WarmThread {
  const PageBitmap* pages;  // Null if nothing is known.
  Address stack_high;
};

}  // namespace SIGWALK_INTERNAL_REVISION
}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_INTERNAL_MEMORY_THREAD_H_
