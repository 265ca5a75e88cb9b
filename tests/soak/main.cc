// usage: soak [WALKS [SEED]]
//
// Walks from timer signals with junk registers, among threads, fibers, libraries and
// mappings that come and go. A fault, a hang, a wrong healthy trace or growth
// in memory fails it. The seed fixes each thread's choices but not the timing.

#include <sys/prctl.h>
#include <unistd.h>

#include <charconv>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <iomanip>
#include <iostream>
#include <string_view>

#include "sigwalk/memory.h"
#include "tests/soak/churn.h"
#include "tests/soak/junk.h"
#include "tests/soak/libraries.h"
#include "tests/soak/sampling.h"
#include "tests/soak/tally.h"
#include "tests/unit/support/process_memory.h"
#include "tests/unit/support/stack_thread.h"

namespace sigwalk::soak {
namespace {

constexpr std::size_t kWorkers = 3;
constexpr unsigned kHangSeconds = 60;
constexpr std::size_t kMaxGrowth = std::size_t{3}
                                   << 20;  // The caches of rules alone may fill 1.2 MiB.
constexpr int kSkipped = 77;

// libc keeps its stacks for reuse, so half of the workers run on one that is unmapped after them.
class Worker {
 public:
  explicit Worker(std::uint64_t seed)
      : thread_(seed % 2 == 0 ? stack_.range() : internal::Range{}, [seed] {
          run_shift(seed);
          run_library_shift(seed);
        }) {
    tally.threads.add();
  }

 private:
  internal::Mapping stack_{std::size_t{512} << 10};
  internal::StackThread thread_;
};

// The main thread works too, and each round joins a worker: a hang anywhere stops the rounds.
void churn_until(std::uint64_t walks, Random& random) {
  std::deque<Worker> workers;
  while (tally.junk_walks.value() < walks) {
    alarm(kHangSeconds);
    if (workers.size() == kWorkers) workers.pop_front();
    workers.emplace_back(random());
    run_shift(random());
  }
}

void print_figure(std::string_view name, std::uint64_t value) {
  std::cout << std::setw(12) << value << "  " << name << '\n';
}

void print_count(std::string_view name, const Counter& counter) {
  print_figure(name, counter.value());
}

void print_tally() {
  print_count("walks from junk registers, of each kind", tally.junk_walks);
  print_count("  that found a caller by frame pointer", tally.junk_walks_with_callers);
  print_count("  that found a caller by rules", tally.exact_junk_walks_with_callers);
  print_count("  that met unreadable memory", tally.junk_walks_unreadable);
  print_count("healthy walks checked", tally.healthy_walks);
  print_count("walks checked through a library that was just loaded",
              tally.walks_through_libraries);
  print_count("timer signals", tally.signals);
  print_count("  on an alternate stack", tally.signals_on_alternate_stacks);
  print_count("threads", tally.threads);
  print_count("registered fibers", tally.registered_fibers);
  print_count("unregistered fibers", tally.unregistered_fibers);
  print_count("other mappings", tally.mappings);
}

void run(std::uint64_t walks, std::uint64_t seed) {
  std::cout << "soak: " << walks << " walks from junk registers, " << kJunkWalksPerSignal
            << " per signal, seed " << seed << std::endl;
  std::signal(SIGALRM, [](int) { require(false, "no thread hangs"); });
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // One huge page would look like growth.
  const auto start = std::chrono::steady_clock::now();

  Random random(seed);
  churn_until(walks / 10, random);
  const std::size_t warm = internal::resident_bytes();
  churn_until(walks, random);
  finish_fibers(random());
  const std::size_t last = internal::resident_bytes();

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  print_tally();
  print_figure("KiB resident after a tenth of the walks", warm >> 10);
  print_figure("KiB resident at the end", last >> 10);
  print_figure("seconds", static_cast<std::uint64_t>(elapsed.count()));
  std::cout.flush();
  require(last <= warm + kMaxGrowth, "memory does not grow");
  require(tally.junk_walks_with_callers.value() != 0, "junk finds the bait");
  std::cout << "No fault, no hang, no false root, no growth.\n";
}

// Why this machine or build cannot run the soak; empty if it can.
std::string_view obstacle() {
  if (internal::kHasShadowMemory) return "sanitizers do not follow Boost.Context's switches";
  if (internal::resident_bytes() == 0) return "/proc/self/statm cannot be read";
  if (!is_readable(&tally, 1) || current_probe() != Probe::process_vm_readv) {
    return "process_vm_readv is refused, and the fallback probe can lose a race with munmap";
  }
  return {};
}

bool parse(std::string_view text, std::uint64_t& number) {
  const char* const end = text.data() + text.size();
  const std::from_chars_result result = std::from_chars(text.data(), end, number);
  return result.ec == std::errc() && result.ptr == end;
}

}  // namespace
}  // namespace sigwalk::soak

int main(int argc, char** argv) {
  namespace soak = sigwalk::soak;
  std::uint64_t walks = 10'000'000;
  std::uint64_t seed = 1;
  if (argc > 3 || (argc > 1 && !soak::parse(argv[1], walks)) ||
      (argc > 2 && !soak::parse(argv[2], seed)) || walks == 0) {
    std::cerr << "usage: soak [WALKS [SEED]]\n";
    return 2;
  }
  if (const std::string_view obstacle = soak::obstacle(); !obstacle.empty()) {
    std::cout << "soak: skipped: " << obstacle << '\n';
    return soak::kSkipped;
  }
  soak::run(walks, seed);
}
