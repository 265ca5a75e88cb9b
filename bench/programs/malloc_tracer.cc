// Preloaded into a real program, it takes a trace at every malloc and times it.
//
// SIGWALK_BENCH_UNWINDER is "exact", "cache", "libunwind" or "nothing", which times the clock. At
// exit each process prints, on standard error, a line of "traced" and its counts.

#include <dlfcn.h>
#include <unistd.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <iterator>
#include <string_view>

#include <sigwalk/exact.h>
#include <sigwalk/trace_cache.h>

extern "C" void* __libc_malloc(std::size_t);  // NOLINT(*-reserved-identifier, *-identifier-naming)

namespace {

// The programs have one thread.
int (*unwinder)(void** pcs, int capacity) = nullptr;
bool is_tracing = false;
long traces = 0;
long frames = 0;
long total_ns = 0;
long unproven = 0;

long now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

int depth_of(sigwalk::Trace trace) {
  if (trace.stop != sigwalk::Stop::root) ++unproven;
  return static_cast<int>(trace.depth) - 1;
}

// Like unw_backtrace, each is one call away. It leaves its own frame in, which costs it a step.

int unwind_exactly(void** pcs, int capacity) {
  return depth_of(sigwalk::unwind(sigwalk::exact, pcs, static_cast<std::size_t>(capacity)));
}

int unwind_with_cache(void** pcs, int capacity) {
  [[gnu::tls_model("initial-exec")]] thread_local sigwalk::TraceCache cache;
  return depth_of(cache.unwind(sigwalk::exact, pcs, static_cast<std::size_t>(capacity)));
}

[[gnu::constructor]] void choose_unwinder() {
  const char* const given = std::getenv("SIGWALK_BENCH_UNWINDER");
  const std::string_view name = given != nullptr ? given : "";
  if (name == "exact") unwinder = unwind_exactly;
  if (name == "cache") unwinder = unwind_with_cache;
  if (name == "nothing") unwinder = [](void**, int) { return 0; };
  // Linked, libunwind would stand in for the program's own unwinder.
  if (void* const library = name == "libunwind" ? dlopen("libunwind.so.8", RTLD_NOW) : nullptr) {
    unwinder = reinterpret_cast<decltype(unwinder)>(dlsym(library, "unw_backtrace"));
  }
}

[[gnu::destructor]] void report() {
  dprintf(STDERR_FILENO, "traced %ld %ld %ld %ld\n", traces, frames, total_ns, unproven);
}

}  // namespace

extern "C" void* malloc(std::size_t size) noexcept {
  if (unwinder != nullptr && !is_tracing) {
    is_tracing = true;
    void* pcs[512];
    const long start = now_ns();
    frames += unwinder(pcs, std::size(pcs));
    total_ns += now_ns() - start;
    ++traces;
    is_tracing = false;
  }
  return __libc_malloc(size);
}
