// Gives the heap profiler of jemalloc 5.3 exact traces. Run it with MALLOC_CONF=prof:true.

#include <jemalloc/jemalloc.h>

#include <cstddef>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>

#include <sigwalk/exact.h>

namespace {

void unwind_for_jemalloc(void** pcs, unsigned* depth, unsigned capacity) {
  *depth = static_cast<unsigned>(sigwalk::unwind(sigwalk::exact, pcs, capacity, {1}).depth);
}

bool install_hook() {
  auto* hook = unwind_for_jemalloc;
  return mallctl("experimental.hooks.prof_backtrace", nullptr, nullptr, &hook, sizeof hook) == 0;
}

void* volatile block;

// So large a block is sure to be sampled. Returns an address that its stack must have.
[[gnu::noinline]] void* allocate() {
  block = mallocx(std::size_t{64} << 20, 0);
  return __builtin_return_address(0);
}

}  // namespace

int main() {
  if (!install_hook()) return 1;
  char caller[32];
  std::snprintf(caller, sizeof caller, " %p ", allocate());
  const char* path = "jemalloc.heap";
  if (mallctl("prof.dump", nullptr, nullptr, &path, sizeof(const char*)) != 0) return 1;
  std::ifstream file(path);
  const std::string profile(std::istreambuf_iterator<char>(file), {});
  return profile.find(caller) != std::string::npos ? 0 : 1;
}
