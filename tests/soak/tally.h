// The soak's figures, and its way to fail.

#ifndef SIGWALK_TESTS_SOAK_TALLY_H_
#define SIGWALK_TESTS_SOAK_TALLY_H_

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace sigwalk::soak {

class Counter {
 public:
  void add(std::uint64_t amount = 1) { value_.fetch_add(amount, std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};  // Orders nothing.
};

struct Tally {
  Counter signals;
  Counter signals_on_alternate_stacks;
  Counter junk_walks;
  Counter junk_walks_with_callers;
  Counter junk_walks_unreadable;
  Counter exact_junk_walks_with_callers;
  Counter healthy_walks;
  Counter walks_through_libraries;
  Counter threads;
  Counter registered_fibers;
  Counter unregistered_fibers;
  Counter mappings;
};

inline Tally tally;

// Signal-safe.
inline void require(bool holds, std::string_view rule) {
  if (holds) return;
  for (const std::string_view text : {{"soak: broken rule: "}, rule, {"\n"}}) {
    if (write(STDERR_FILENO, text.data(), text.size()) < 0) break;
  }
  std::abort();
}

}  // namespace sigwalk::soak

#endif  // SIGWALK_TESTS_SOAK_TALLY_H_
