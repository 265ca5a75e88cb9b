// Traces of the distribution's code, against libgcc's. SIGWALK_TEST_SCALE=N in the
// environment multiplies the work.

#ifndef SIGWALK_TEST_WITHOUT_ZLIB
#include <zlib.h>
#endif

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <sstream>

#include "tests/support/places.h"
#include "tests/support/random.h"
#include "tests/tables/fixtures.h"

namespace sigwalk::test {
namespace {

const char* module_name(const void* pc) {
  Dl_info info;
  return dladdr(pc, &info) != 0 ? info.dli_fname : "";
}

// From the innermost interrupted frame on.
Observed libgcc_trace() {
  Observed seen;
  seen.trace = {};
  const auto add = [](_Unwind_Context* frame, void* argument) {
    auto& [result, pcs] = *static_cast<Observed*>(argument);
    int was_interrupted = 0;
    const std::uintptr_t pc = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (pc != 0 && (was_interrupted || result.depth != 0)) {
      pcs[result.depth++] = reinterpret_cast<void*>(pc);
    }
    return result.depth < Observed::kCapacity ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(add, &seen);
  return seen;
}

void print_frames(const Observed& seen) {
  for (std::size_t i = 0; i < seen.trace.depth; ++i) {
    dprintf(STDOUT_FILENO, "#%zu %p %s\n", i, seen.pcs[i], module_name(seen.pcs[i]));
  }
}

[[noreturn]] void fail_with(const Observed& seen, const char* condition) {
  print_frames(seen);
  fail(__FILE__, __LINE__, condition);
}

std::uintptr_t base_of(std::uintptr_t pc) { return module_at(pc).extent.low; }

bool has_frame_in_loader(const Observed& seen) {
  for (std::size_t i = 0; i < seen.trace.depth; ++i) {
    if (base_of(address(seen.pcs[i])) == getauxval(AT_BASE)) return true;
  }
  return false;
}

// A lazy stub pushes up to two words.
bool was_just_called_from(std::uintptr_t return_address) {
  const Registers registers = internal::arch::registers_of(interrupted());
  if (kIsAarch64) return return_address == registers.lr;
  const auto* const top = reinterpret_cast<const std::uintptr_t*>(registers.sp);
  return return_address == top[0] || return_address == top[1] || return_address == top[2];
}

class Comparison {
 public:
  Comparison() {
    skip_if_sanitized("a sanitizer's own code cannot be interrupted");
    // libunwind has a function of the same name.
    CHECK(is_static() ||
          std::strstr(module_name(reinterpret_cast<void*>(_Unwind_Backtrace)), "libgcc_s"));
    libgcc_trace();  // Its first call may allocate.
    choose_rules();
  }

  // In a handler. Ours must be complete even where libgcc's cannot be.
  void compare(const Chain& chain) {
    const Observed ours = trace(interrupted());
    const std::uintptr_t pc = pc_of(interrupted());
    if (!is_complete(ours, chain)) fail_with(ours, "the trace is complete");
    if (pc == last_pc_) return;  // A string instruction traps at each byte.
    last_pc_ = pc;
    total_ = total_ + 1;
    in_loader_ += base_of(pc) == getauxval(AT_BASE);
    in_vdso_ += base_of(pc) == getauxval(AT_SYSINFO_EHDR);

    if (kIsAarch64 && has_frame_in_loader(ours)) {
      ++under_resolver_;  // glibc's wrong rules there can make libgcc fault.
    } else if (function_at(pc) == 0) {
      ++without_fde_;  // A stub, where libgcc stops.
      in_own_stubs_ += base_of(pc) == base_of(start_of(base_of));
      if (!was_just_called_from(address(ours.pcs[1]))) fail_with(ours, "it has the stub's caller");
    } else if (const Observed theirs = libgcc_trace();
               ours.trace.depth != theirs.trace.depth ||
               std::memcmp(ours.pcs, theirs.pcs, ours.trace.depth * sizeof pc) != 0) {
      print_frames(theirs);
      fail_with(ours, "libgcc's trace, the first, equals ours");
    }
  }

  void print(const char* unit) const {
    dprintf(STDOUT_FILENO,
            "%ld %s (%ld in the loader, %ld in the vDSO): %ld equal, %ld in stubs without an FDE, "
            "%ld under aarch64's resolver\n",
            total_, unit, in_loader_, in_vdso_, total_ - without_fde_ - under_resolver_,
            without_fde_, under_resolver_);
  }

  [[nodiscard]] long total() const { return total_; }

  // Whether this program's stubs have FDEs depends on how it is linked.
  void expect_all_places() const {
    CHECK(in_vdso_ > 0 || getauxval(AT_SYSINFO_EHDR) == 0);
    CHECK(in_loader_ > 0 || is_static());
    CHECK_THAT((without_fde_ - in_own_stubs_) * 10'000, <=, total_);
  }

 private:
  volatile long total_ = 0;
  long without_fde_ = 0;
  long in_own_stubs_ = 0;
  long under_resolver_ = 0;
  long in_loader_ = 0;
  long in_vdso_ = 0;
  std::uintptr_t last_pc_ = 0;
};

void deflate_and_inflate([[maybe_unused]] char* text) {
#ifndef SIGWALK_TEST_WITHOUT_ZLIB
  Bytef packed[256];
  Bytef unpacked[256];
  z_stream stream{};
  // The least memory, which would otherwise take most of the steps to clear.
  CHECK(deflateInit2(&stream, 6, Z_DEFLATED, 9, 1, Z_FIXED) == Z_OK);
  stream.next_in = reinterpret_cast<Bytef*>(text);
  stream.avail_in = static_cast<uInt>(std::strlen(text));
  stream.next_out = packed;
  stream.avail_out = sizeof packed;
  CHECK(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
  uLongf size = sizeof unpacked;
  CHECK(uncompress(unpacked, &size, packed, stream.total_out) == Z_OK);
  CHECK(std::memcmp(unpacked, text, size) == 0);
#endif
}

void use_the_libraries(Random& random) {
  std::uint64_t numbers[12];
  for (std::uint64_t& number : numbers) number = random();
  std::qsort(numbers, std::size(numbers), sizeof numbers[0],
             [](const void* a, const void* b) { return std::memcmp(a, b, sizeof numbers[0]); });

  const double real = static_cast<double>(random() % 100'000) / 7;
  char text[100];
  std::snprintf(text, sizeof text, "%lu %8s %#lx %g", numbers[0], "text", numbers[1], real);

  void* volatile block = std::malloc(1 + random() % 5000);
  void* volatile larger = std::realloc(block, 1 + random() % 300'000);
  std::free(larger);

  std::stringstream stream;
  stream << numbers[2] << ' ' << real;
  CHECK(stream >> numbers[3] && numbers[3] == numbers[2]);

  timespec now;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
  deflate_and_inflate(text);
}

long scale() {
  const char* const text = std::getenv("SIGWALK_TEST_SCALE");
  return text != nullptr ? std::atol(text) : 1;
}

SCENARIO_ONCE(equal_to_libgcc_at_every_instruction) {
  Comparison comparison;
  Random random(1);
  const long rounds = scale();
  Chain chain(2);
  chain.run([&] {
    const auto work = [&] {
      for (long round = 0; round < rounds; ++round) use_the_libraries(random);
    };
    single_step(work, [&] { comparison.compare(chain); });
  });
  comparison.print("instructions");
  CHECK_THAT(comparison.total(), >, 10'000);
  comparison.expect_all_places();
}

SCENARIO(equal_to_libgcc_at_timer_samples) {
  Comparison comparison;
  Random random(2);
  const long wanted = 500 * scale();
  Chain chain(2);
  const auto sample = [&] { comparison.compare(chain); };
  handle(SIGPROF, sample);
  chain.run([&] {
    const Ticker ticker(is_emulated() ? 300 : 100);
    while (comparison.total() < wanted) use_the_libraries(random);
  });
  comparison.print("samples");
}

}  // namespace
}  // namespace sigwalk::test
