// Names addresses in this program or in libLLVM, by sigwalk or by abseil.
//
//   name_client sigwalk|abseil program|llvm
//
// It prints the ns of the process's first name, of a name at each new address, and of a repeated
// one.

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

#include <absl/debugging/symbolize.h>
#include <sigwalk/symbols.h>

namespace {

constexpr std::size_t kFunctions = 64;  // As in a deep stack.

template <std::size_t Number>
[[gnu::noinline]] std::size_t own_function() {
  return Number;
}

template <std::size_t... Numbers>
std::vector<const void*> own_functions(std::index_sequence<Numbers...>) {
  return {reinterpret_cast<const void*>(own_function<Numbers>)...};
}

// Most of libLLVM's functions have no symbol, and abseil remembers only the names that it finds.
std::vector<const void*> llvm_functions() {
  std::vector<const void*> functions;
  Dl_info last{};
  for (const auto* at = static_cast<const char*>(dlsym(RTLD_DEFAULT, "LLVMContextCreate"));
       functions.size() < kFunctions && dladdr(at, &last) != 0; at += 40'000) {
    if (last.dli_sname != nullptr) functions.push_back(last.dli_saddr);
  }
  return functions;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const bool is_ours = argv[1] == std::string_view("sigwalk");
  const std::vector<const void*> functions =
      argv[2] == std::string_view("llvm") ? llvm_functions()
                                          : own_functions(std::make_index_sequence<kFunctions>());
  const auto ns_each = [&](std::size_t first, std::size_t end) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = first; i < end; ++i) {
      char name[256];
      const void* const pc = functions.at(i % kFunctions);
      if (!(is_ours ? sigwalk::symbolize(pc, name, sizeof name) != 0
                    : absl::Symbolize(pc, name, sizeof name))) {
        std::exit(1);
      }
    }
    const std::chrono::duration<double, std::nano> all = std::chrono::steady_clock::now() - start;
    std::printf("%f\n", all.count() / static_cast<double>(end - first));
  };
  ns_each(0, 1);
  ns_each(1, kFunctions);
  ns_each(0, 2000 * kFunctions);
}
