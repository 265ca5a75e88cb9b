// Every form of table walk, compiled once, so that the scenarios are cheap to build
// and the same ones serve both kinds of TLS and a shared object.

#ifndef SIGWALK_TESTS_TABLES_WALKER_H_
#define SIGWALK_TESTS_TABLES_WALKER_H_

#include <ucontext.h>

#include <cstddef>

#include <sigwalk/unwind_tables.h>

namespace sigwalk::test {

struct Walker {
  Trace (*from_here)(const UnwindTables&, void** pcs, std::size_t capacity, Options);
  Trace (*from_context)(const UnwindTables&, const ucontext_t&, void** pcs, std::size_t capacity,
                        Options);
  Trace (*from_registers)(const UnwindTables&, const Registers&, void** pcs, std::size_t capacity,
                          Options);
  Trace (*visit)(const UnwindTables&, const Registers&, bool (*visitor)(const Frame&), Options);
  bool (*write_from_here)(int descriptor, const UnwindTables&, std::size_t max_frames, Options);
  bool (*write_from_context)(int descriptor, const UnwindTables&, const ucontext_t&,
                             std::size_t max_frames, Options);
  void (*set_probe)(Probe);
  void (*forget)(const void*, std::size_t);
};

extern "C" const Walker table_walker;

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_TABLES_WALKER_H_
