// Gives ids to stacks, in a process of its own so that its memory can be measured.
//
//   table_client sigwalk|abseil STACKS THREADS
//
// prints the ns of a miss and of a hit, as one thread sees them, and the bytes for each stack.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>
#include <sigwalk/stack_table.h>

#include "bench/programs/cost.h"

namespace sigwalk::bench {
namespace {

// It looks a stack up without copying it. Unlike StackTable, it need not find a stack by its id.
class LockedMap {
 public:
  explicit LockedMap(std::size_t stacks) { ids_.reserve(stacks); }

  std::uint32_t intern(void* const* pcs, std::size_t depth) {
    const std::lock_guard lock(mutex_);
    const auto add = [&](const auto& construct) {
      construct(std::vector<void*>(pcs, pcs + depth), static_cast<std::uint32_t>(ids_.size()));
    };
    return ids_.lazy_emplace(Span(pcs, depth), add)->second;
  }

  [[nodiscard]] std::size_t size() const { return ids_.size(); }

 private:
  using Span = absl::Span<void* const>;
  struct Hash : absl::Hash<Span> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };
  struct Equal {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
    bool operator()(Span a, Span b) const { return a == b; }
  };

  std::mutex mutex_;
  absl::flat_hash_map<std::vector<void*>, std::uint32_t, Hash, Equal> ids_;
};

// Each stack has 16 to 39 frames, and differs from the others in four of them.
template <class Table>
void intern_share(Table& table, std::size_t first, std::size_t count, std::size_t stride) {
  void* pcs[40];
  for (std::size_t i = 0; i < 40; ++i) pcs[i] = internal::pointer_to(0x555555550000 + 1234 * i);
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t number = first + i * stride % count;
    for (std::size_t frame = 0; frame < 4; ++frame) {
      pcs[frame] = internal::pointer_to(0x7f0000000000 + 37 * (number >> 5 * frame & 31));
    }
    volatile std::uint32_t id = table.intern(pcs, 16 + number % 24);
    static_cast<void>(id);
  }
}

template <class Table>
int measure(std::size_t stacks, std::size_t threads) {
  const long before = kibibytes_of("Rss:");
  Table table(stacks);
  const std::size_t share = stacks / threads;
  const auto time_pass = [&](std::size_t stride) {
    const long ns = nanoseconds_of([&] {
      std::vector<std::thread> all;
      for (std::size_t i = 0; i < threads; ++i) {
        all.emplace_back(intern_share<Table>, std::ref(table), i * share, share, stride);
      }
      for (std::thread& thread : all) thread.join();
    });
    return static_cast<double>(ns) / static_cast<double>(share);
  };
  const double miss = time_pass(1);
  const double hit = time_pass(7919);  // Not in the order in which they lie in memory.
  const long bytes = (kibibytes_of("Rss:") - before) * 1024;
  std::printf("%f %f %f\n", miss, hit, static_cast<double>(bytes) / static_cast<double>(stacks));
  return table.size() == stacks ? 0 : 1;
}

}  // namespace
}  // namespace sigwalk::bench

int main(int argc, char** argv) {
  using namespace sigwalk::bench;
  if (argc != 4) return 2;
  const auto run =
      std::string(argv[1]) == "sigwalk" ? measure<sigwalk::StackTable> : measure<LockedMap>;
  return run(std::stoul(argv[2]), std::stoul(argv[3]));
}
