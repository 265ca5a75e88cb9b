// A library that walks with its host's cache.

#include <sigwalk/trace_cache.h>

extern "C" void* caller_of(sigwalk::TraceCache& cache, const sigwalk::Registers& start) {
  void* pcs[2] = {};
  cache.unwind(sigwalk::exact, start, pcs, 2);
  return pcs[1];
}
