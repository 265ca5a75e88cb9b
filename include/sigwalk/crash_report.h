// Writes a stack trace from a crash handler. Header-only, with no set-up.
//
//   void on_crash(int, siginfo_t*, void* context) {
//     sigwalk::write_trace(STDERR_FILENO, *static_cast<ucontext_t*>(context));
//   }
//
// Each frame is a line that llvm-symbolizer takes as it is, and the last line says
// why the trace ended:
//
//   /usr/lib/libc.so.6 0x8aeeb #0 pc=0x7f3f8c2a9eec build-id=93ac61ec5a8eb139
//   stop=root

#ifndef SIGWALK_CRASH_REPORT_H_
#define SIGWALK_CRASH_REPORT_H_

#include <ucontext.h>

#include <cstddef>

#include "sigwalk/exact.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/internal/tables/trace_text.h"
#include "sigwalk/unwind_tables.h"

#pragma GCC visibility push(hidden)
namespace sigwalk {
inline namespace SIGWALK_INTERNAL_TLS_KIND {

// All are async-signal-safe, and return false if a write failed.

// Starts at the interrupted instruction.
inline bool write_trace(int descriptor, const ucontext_t& context, std::size_t max_frames = 256,
                        Options options = {}) noexcept {
  internal::TraceText text(descriptor, *internal::no_tables.get(), max_frames);
  return text.finish(walk(exact, context, text, options).stop);
}

// Starts in the calling function.
[[gnu::always_inline]] inline bool write_trace(int descriptor, std::size_t max_frames = 256,
                                               Options options = {}) noexcept {
  internal::TraceText text(descriptor, *internal::no_tables.get(), max_frames);
  return text.finish(walk(exact, text, options).stop);
}

// These two give a module's path as the tables resolved it, which survives a chdir.

inline bool write_trace(int descriptor, const UnwindTables& tables, const ucontext_t& context,
                        std::size_t max_frames = 256, Options options = {}) noexcept {
  internal::TraceText text(descriptor, internal::table_set_of(tables), max_frames);
  return text.finish(walk(exact, context, text, options).stop);
}

[[gnu::always_inline]] inline bool write_trace(int descriptor, const UnwindTables& tables,
                                               std::size_t max_frames = 256,
                                               Options options = {}) noexcept {
  internal::TraceText text(descriptor, internal::table_set_of(tables), max_frames);
  return text.finish(walk(exact, text, options).stop);
}

}  // namespace SIGWALK_INTERNAL_TLS_KIND
}  // namespace sigwalk
#pragma GCC visibility pop

#endif  // SIGWALK_CRASH_REPORT_H_
