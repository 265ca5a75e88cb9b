#include "lib/profile/named_stacks.h"

#include <algorithm>
#include <utility>

namespace sigwalk::internal::profile {

NamedStacks::NamedStacks(const Data& profile) {
  const Locations& locations = profile.locations;
  for (std::size_t i = 0; i < locations.size(); ++i) {
    for (const SourceLine& line : locations[i].lines) names.emplace_back(line.function);
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());

  // Indices sort as their names do, and far faster.
  std::vector<std::vector<std::uint32_t>> names_at(locations.size());
  for (std::size_t i = 0; i < locations.size(); ++i) {
    for (const SourceLine& line : locations[i].lines) {
      const auto name = std::lower_bound(names.begin(), names.end(), line.function);
      names_at[i].push_back(static_cast<std::uint32_t>(name - names.begin()));
    }
  }

  const Samples& samples = profile.samples;
  std::vector<Stack> all(samples.stack_count());
  for (std::size_t sample = 0; sample < samples.size(); ++sample) {
    all[samples.stack_of(sample)].value += samples.value(sample, profile.default_type);
  }
  std::vector<std::uint32_t> leaf_first;
  for (std::size_t stack = 0; stack < all.size(); ++stack) {
    leaf_first.clear();
    samples.for_each_location(stack, [&](std::uint32_t location) {
      for (const std::uint32_t name : names_at[location]) leaf_first.push_back(name);
    });
    all[stack].names.assign(leaf_first.rbegin(), leaf_first.rend());
  }
  std::sort(all.begin(), all.end(),
            [](const Stack& a, const Stack& b) { return a.names < b.names; });
  for (auto next = all.begin(); next != all.end();) {
    Stack sum = std::move(*next);
    while (++next != all.end() && next->names == sum.names) sum.value += next->value;
    if (sum.value > 0) stacks.push_back(std::move(sum));
  }
}

}  // namespace sigwalk::internal::profile
