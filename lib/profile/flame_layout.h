// Which frames a flame graph draws, and where.

#ifndef SIGWALK_LIB_PROFILE_FLAME_LAYOUT_H_
#define SIGWALK_LIB_PROFILE_FLAME_LAYOUT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "lib/profile/named_stacks.h"

namespace sigwalk::internal::profile {

struct Box {
  // The stacks that pass through it are NamedStacks::stacks[first_stack, end_stack).
  std::size_t first_stack;
  std::size_t end_stack;
  std::size_t row;     // 0 for the root, which spans all stacks and has no name.
  std::uint32_t name;  // An index into NamedStacks::names.
  // Its edges, as sums of the stacks' values.
  std::int64_t begin;
  std::int64_t end;
  std::int64_t merged;  // How much of it is in callees that have no box.

  [[nodiscard]] std::int64_t value() const { return end - begin; }
};

// Returns at most `limit` boxes, each before its callees and those to its right. If there are more
// frames than that, the thin and the deep are merged into their callers. `limit` is above 0.
std::vector<Box> lay_out(const NamedStacks& named, std::size_t limit);

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_FLAME_LAYOUT_H_
