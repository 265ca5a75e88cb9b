// It takes two hooks. libc loads its character sets and name services without calling
// dlopen, and a library that is linked without the start files does not call __gmon_start__.

#include "tools/agent/library_hooks.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "tools/agent/agent.h"
#include "tools/agent/next.h"

namespace sigwalk::tool {
namespace {

Next<void*(const char*, int)> next_dlopen("dlopen");

// Both are set as the program starts, and order nothing.
std::atomic<std::uint64_t> loads_at_start{0};
std::atomic<bool> is_told_of_libraries{false};

std::uint64_t count_loads() {
  std::uint64_t count = 0;
  const auto read_first = [](dl_phdr_info* module, std::size_t, void* result) {
    *static_cast<std::uint64_t*>(result) = module->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_first, &count);
  return count;
}

// Now, because dlsym clears dlerror().
[[gnu::constructor(101)]] void find_dlopen() { next_dlopen.get(); }

}  // namespace

void remember_libraries() { loads_at_start = count_loads(); }

bool has_loaded_libraries() { return count_loads() != loads_at_start; }

// The agent is a library too, and has been through __gmon_start__ if the others will.
bool can_notice_libraries() { return is_told_of_libraries; }

// It must end in a tail call, so the agent is always optimised: the loader takes $ORIGIN and
// the search path from the module that dlopen returns to. libc's declaration is noexcept,
// which would rule that out.
void* open_library(const char* path, int flags) asm("dlopen");

void* open_library(const char* path, int flags) {
  if (path != nullptr) start_watcher();
  auto* const next = next_dlopen.get();
#if __has_attribute(musttail)
  __attribute__((musttail))
#endif
  return next(path, flags);
}

// The start files of every module call gprof's hook, if there is one, before its constructors.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __gmon_start__() {
  is_told_of_libraries = true;
  if (is_sampling() && !has_watcher() && has_loaded_libraries()) start_watcher();
}

}  // namespace sigwalk::tool
