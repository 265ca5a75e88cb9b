// A profile as folded stacks and flame graphs see it: stacks of names, and the default type alone.

#ifndef SIGWALK_LIB_PROFILE_NAMED_STACKS_H_
#define SIGWALK_LIB_PROFILE_NAMED_STACKS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "lib/profile/data.h"

namespace sigwalk::internal::profile {

struct NamedStacks {
  struct Stack {
    std::vector<std::uint32_t> names;  // Indices, root first. Never empty.
    std::int64_t value;                // Above 0: neither format can show any other.
  };

  explicit NamedStacks(const Data& profile);

  std::vector<std::string_view> names;  // Distinct and sorted. They point into the profile.
  std::vector<Stack> stacks;            // Distinct and sorted.
};

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_NAMED_STACKS_H_
