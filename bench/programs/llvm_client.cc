// A program that is linked with libLLVM, and takes traces from under it.
//
//   llvm_client exact|libgcc   prints the frames, the ns and the KiB of the process's first trace
//   llvm_client many           prints the count, the ns each and the KiB of walks from so many
//                              distinct addresses that they fill the rule cache ten times

#include <dlfcn.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <unwind.h>

#include <chrono>
#include <cstdio>
#include <iterator>
#include <string>

#include <sigwalk/exact.h>

#include "bench/programs/cost.h"

namespace {

using sigwalk::bench::kibibytes_of;

// `work` returns a count.
template <class Work>
void print_cost(const std::string& memory, bool is_time_per_count, Work work) {
  using Clock = std::chrono::steady_clock;
  kibibytes_of(memory);  // Both touch pages at their first use.
  Clock::now();
  const long before = kibibytes_of(memory);
  const auto start = Clock::now();
  const long count = work();
  const std::chrono::nanoseconds elapsed = Clock::now() - start;
  std::printf("%ld %ld %ld\n", count, elapsed.count() / (is_time_per_count ? count : 1),
              kibibytes_of(memory) - before);
}

long trace_exactly() {
  void* pcs[64];
  const sigwalk::Trace trace = sigwalk::unwind(sigwalk::exact, pcs, std::size(pcs));
  return trace.stop == sigwalk::Stop::root ? static_cast<long>(trace.depth) : 0;
}

long trace_by_libgcc() {
  long depth = 0;
  const auto count = [](_Unwind_Context* frame, void* sum) {
    *static_cast<long*>(sum) += _Unwind_GetIP(frame) != 0 ? 1 : 0;
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(count, &depth);
  return depth;
}

long walk_from_many_addresses() {
  constexpr long kCount = 10 * (1L << 16);
  constexpr std::uintptr_t kSpacing = 37;
  const auto first = reinterpret_cast<std::uintptr_t>(dlsym(RTLD_DEFAULT, "LLVMContextCreate"));
  const std::uintptr_t zeros[512] = {};
  const auto stack = reinterpret_cast<std::uintptr_t>(zeros);
  for (std::uintptr_t i = 0; i < kCount; ++i) {
    void* pcs[2];
    sigwalk::unwind(sigwalk::exact, {first + i * kSpacing, stack, stack, 0, true}, pcs,
                    std::size(pcs));
  }
  return kCount;
}

}  // namespace

int main(int argc, char** argv) {
  static const std::string mode = argc == 2 ? argv[1] : "";
  if (mode == "many") {
    print_cost("Anonymous:", true, walk_from_many_addresses);
    return 0;
  }
  // LLVM calls back to say that this is no bitcode.
  LLVMContextRef context = LLVMContextCreate();
  const auto on_error = [](LLVMDiagnosticInfoRef, void*) {
    print_cost("Rss:", false, mode == "exact" ? trace_exactly : trace_by_libgcc);
  };
  LLVMContextSetDiagnosticHandler(context, on_error, nullptr);
  LLVMModuleRef module = nullptr;
  LLVMParseBitcodeInContext2(context, LLVMCreateMemoryBufferWithMemoryRangeCopy("junk", 4, ""),
                             &module);
}
