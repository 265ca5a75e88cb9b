// What one library's table costs to build and to keep. refresh() takes every module
// at once, so this makes the call that it makes for each.

#include <dlfcn.h>
#include <link.h>

#include <stdexcept>
#include <string>

#include "bench/harness/case.h"
#include "bench/harness/rounds.h"
#include "lib/unwind_tables/eh_frame.h"
#include "sigwalk/internal/modules/locate.h"

namespace sigwalk::bench {
namespace {

// It may be read in place, as under the loader's lock, because the library is never closed.
internal::Module module_of(void* library) {
  link_map* entry = nullptr;
  internal::Module module{};
  if (dlinfo(library, RTLD_DI_LINKMAP, &entry) != 0 ||
      !read_listed_layout(internal::address_of(entry), 0, module)) {
    throw std::runtime_error("the library's headers cannot be read");
  }
  return module;
}

Measurement measure_table(void* library) {
  if (library == nullptr) throw Unavailable("the library is not installed");
  const internal::Module module = module_of(library);
  internal::ModuleBytes bytes(module);
  const double start = now_ns();
  const internal::ParsedEhFrame parsed = internal::parse_eh_frame(bytes);
  Measurement measurement;
  measurement.ns = now_ns() - start;
  if (parsed.functions == 0 || parsed.damaged != 0) throw std::runtime_error("an incomplete table");
  measurement.counters["functions"] = static_cast<double>(parsed.functions);
  measurement.counters["table_bytes"] = static_cast<double>(parsed.packed.bytes());
  return measurement;
}

void* open_library(const std::string& name) { return dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL); }

// Its name holds its version.
void* open_any_llvm() {
  for (int version = 11; version < 30; ++version) {
    const std::string stem = "libLLVM-" + std::to_string(version);
    for (const char* suffix : {".so.1", ".so"}) {
      if (void* const library = open_library(stem + suffix)) return library;
    }
  }
  return nullptr;
}

const Cases table_size_cases([] {
  add_case("table_size/libc", [] { return measure_table(open_library("libc.so.6")); });
  add_case("table_size/libstdc++", [] { return measure_table(open_library("libstdc++.so.6")); });
  add_case("table_size/libLLVM", [] { return measure_table(open_any_llvm()); });
});

}  // namespace
}  // namespace sigwalk::bench
