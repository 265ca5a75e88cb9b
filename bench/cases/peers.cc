// Other unwinders, as Debian ships them, each against sigwalk.

#include <execinfo.h>
#include <ucontext.h>
#include <unwind.h>

#include <cstdlib>
#include <stdexcept>
#include <string>

#include <absl/debugging/stacktrace.h>

#include "bench/harness/frame_record.h"
#include "bench/harness/loaded_peers.h"
#include "bench/harness/origin.h"
#include "bench/harness/unwinders.h"
#include "bench/harness/walks.h"

namespace sigwalk::bench {
namespace {

[[gnu::always_inline]] inline std::size_t abseil(void** pcs, std::size_t capacity) {
  return static_cast<std::size_t>(absl::GetStackTrace(pcs, static_cast<int>(capacity), 0));
}

void prepare_abseil() { require_origin(absl::GetStackTrace, "absl_stacktrace"); }

[[gnu::always_inline]] inline std::size_t glibc(void** pcs, std::size_t capacity) {
  return static_cast<std::size_t>(backtrace(pcs, static_cast<int>(capacity)));
}

void prepare_glibc() {
  require_origin(backtrace, "libc.so");
  require_origin(_Unwind_Backtrace, "libgcc_s.so");
}

int (*get_stack_trace_with_context)(void** pcs, int capacity, int skip, const void* context);

// Debian's build has no frame pointers of its own, so it needs a context to start
// from. getcontext() would charge it for a system call.
std::size_t gperftools_from(const FrameRecord& start, void** pcs, std::size_t capacity) {
  static ucontext_t context;
#if defined(__x86_64__)
  context.uc_mcontext.gregs[REG_RIP] = reinterpret_cast<greg_t>(start.return_address);
  context.uc_mcontext.gregs[REG_RBP] = reinterpret_cast<greg_t>(start.caller);
#else
  context.uc_mcontext.pc = reinterpret_cast<std::uintptr_t>(start.return_address);
  context.uc_mcontext.regs[29] = reinterpret_cast<std::uintptr_t>(start.caller);
#endif
  return static_cast<std::size_t>(
      get_stack_trace_with_context(pcs, static_cast<int>(capacity), 0, &context));
}

[[gnu::noinline]] std::size_t gperftools(void** pcs, std::size_t capacity) {
  const FrameRecord start = *static_cast<const FrameRecord*>(__builtin_frame_address(0));
  return gperftools_from(start, pcs, capacity);
}

void prepare_gperftools() {
  setenv("TCMALLOC_STACKTRACE_METHOD", "generic_fp", 1);  // By default it calls another peer.
  load_privately(get_stack_trace_with_context, "libprofiler.so.0",
                 "_Z24GetStackTraceWithContextPPviiPKv");
  // Only its frame-pointer method follows a made-up chain.
  void* pcs[2] = {};
  alignas(16) const FrameRecord made_up{nullptr, pcs};
  if (gperftools_from({&made_up, pcs}, pcs, 2) != 2 || pcs[1] != made_up.return_address) {
    throw Unavailable("this gperftools has no generic_fp");
  }
}

void add_peer(const std::string& name, void (*prepare)(), Unwinder unwinder) {
  add_walks("peer/" + name, {unwinder, unwind_by_default, Condition::warm, 64}, prepare);
  add_walks("peer/" + name, {unwinder, unwind_by_default, Condition::warm, 640}, prepare);
  add_walks("peer/" + name, {unwinder, unwind_by_default, Condition::cold, 64}, prepare);
}

const Cases peer_cases([] {
  add_peer("abseil", prepare_abseil, unwind_with<abseil>);
  add_peer("libunwind", prepare_libunwind, unwind_with<libunwind>);
  add_peer("gperftools", prepare_gperftools, unwind_with<gperftools>);
  add_peer("glibc", prepare_glibc, unwind_with<glibc>);
});

}  // namespace
}  // namespace sigwalk::bench
