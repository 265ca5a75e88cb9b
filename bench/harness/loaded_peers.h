// libunwind defines backtrace() and _Unwind_Backtrace() too, and gperftools pulls
// it in. Linked, it would stand in for glibc's unwinder, so both are loaded privately.

#ifndef SIGWALK_BENCH_HARNESS_LOADED_PEERS_H_
#define SIGWALK_BENCH_HARNESS_LOADED_PEERS_H_

#include <dlfcn.h>

#include <cstddef>

#include "bench/harness/case.h"
#include "bench/harness/origin.h"

namespace sigwalk::bench {

template <class Function>
void load_privately(Function*& function, const char* library, const char* symbol) {
  void* const handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Unavailable(dlerror());
  function = reinterpret_cast<Function*>(dlsym(handle, symbol));
  require_origin(function, library);
}

inline int (*unw_backtrace)(void** pcs, int capacity);

[[gnu::always_inline]] inline std::size_t libunwind(void** pcs, std::size_t capacity) {
  return static_cast<std::size_t>(unw_backtrace(pcs, static_cast<int>(capacity)));
}

inline void prepare_libunwind() {
  load_privately(unw_backtrace, "libunwind.so.8", "unw_backtrace");
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_LOADED_PEERS_H_
