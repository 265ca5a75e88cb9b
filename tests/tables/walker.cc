#include "tests/tables/walker.h"

#include <sigwalk/crash_report.h>
#include <sigwalk/memory.h>
#include <sigwalk/trace_cache.h>

namespace sigwalk::test {
namespace {

Trace from_here(const UnwindTables& tables, void** pcs, std::size_t capacity, Options options) {
  return unwind(tables, pcs, capacity, options);
}

Trace visit(const UnwindTables& tables, const Registers& start, bool (*visitor)(const Frame&),
            Options options) {
  return walk(tables, start, visitor, options);
}

bool write_from_here(int descriptor, const UnwindTables& tables, std::size_t max_frames,
                     Options options) {
  return write_trace(descriptor, tables, max_frames, options);
}

}  // namespace

#ifdef SIGWALK_TEST_SYMBOLS  // For check_symbols.sh.
extern "C" Trace from_cache(TraceCache& cache, void** pcs, std::size_t capacity) {
  return cache.unwind(exact, pcs, capacity);
}
#endif

const Walker table_walker = {from_here,       unwind,      unwind,    visit,
                             write_from_here, write_trace, set_probe, forget};

}  // namespace sigwalk::test
