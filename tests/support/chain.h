// A real call chain whose return addresses are known without unwinding.

#ifndef SIGWALK_TESTS_SUPPORT_CHAIN_H_
#define SIGWALK_TESTS_SUPPORT_CHAIN_H_

#include <cstddef>
#include <cstdint>

#include <sigwalk/types.h>

#include "tests/support/callback.h"

namespace sigwalk::test {

struct Observed {
  static constexpr std::size_t kCapacity = 192;

  Trace trace;
  void* pcs[kCapacity];
};

class Chain {
 public:
  explicit Chain(std::size_t depth = 12, std::size_t frame_size = 300);
  Chain(const Chain&) = delete;
  Chain& operator=(const Chain&) = delete;
  ~Chain();

  // Calls `leaf` under the chain's frames.
  void run(Callback leaf);

  // From the leaf: calls `body` while the outermost frame's link is `link`.
  void with_last_link(std::uintptr_t link, Callback body) const;

  // Where the chain's return addresses end in the trace; 0 unless all are there in order.
  [[nodiscard]] std::size_t end_in(void* const* pcs, std::size_t depth) const;
  [[nodiscard]] bool is_in(const Observed& seen) const {
    return end_in(seen.pcs, seen.trace.depth) != 0;
  }
  [[nodiscard]] bool ends(const Observed& seen) const {
    return is_in(seen) && end_in(seen.pcs, seen.trace.depth) == seen.trace.depth;
  }

  // Innermost first.
  [[nodiscard]] void* return_address(std::size_t index) const { return levels_[index].returns_to; }
  [[nodiscard]] std::uintptr_t record(std::size_t index) const { return levels_[index].record; }
  [[nodiscard]] std::size_t depth() const { return depth_; }

 private:
  struct Level {
    void* returns_to;
    std::uintptr_t record;
  };

  template <int Variant>
  void enter(Callback leaf);
  template <int Variant>
  void descend(std::size_t index, Callback leaf);

  unsigned serial_;  // Any four chains in a row have different outermost frames.
  std::size_t depth_;
  std::size_t frame_size_;
  Level* levels_;
};

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SUPPORT_CHAIN_H_
