#include "lib/profile/samples.h"

namespace sigwalk::internal::profile {
namespace {

std::uint64_t magnitude_of(std::int64_t value) {
  const auto bits = static_cast<std::uint64_t>(value);
  return value < 0 ? 0 - bits : bits;
}

}  // namespace

std::error_code Samples::add(List<Profile::Location> stack, NumberList values, List<Label> labels) {
  const std::size_t types = magnitudes_.size();
  if (values.size() != types) return std::make_error_code(std::errc::invalid_argument);
  for (std::size_t type = 0; type < types; ++type) {
    if (magnitude_of(values[type]) > INT64_MAX - magnitudes_[type]) {
      return std::make_error_code(std::errc::value_too_large);
    }
  }
  const std::uint64_t stack_id = stacks_.intern(
      {reinterpret_cast<const char*>(stack.begin()), stack.size() * sizeof(Profile::Location)});
  const std::uint32_t label_set_id = label_sets_.intern(labels);
  // Nothing may fail once the sample exists, so its row comes first.
  values_.resize((size() + 1) * types);
  const std::size_t sample = pairs_.intern(stack_id << 32 | label_set_id);
  for (std::size_t type = 0; type < types; ++type) {
    values_[sample * types + type] += values[type];
    magnitudes_[type] += magnitude_of(values[type]);
  }
  return {};
}

}  // namespace sigwalk::internal::profile
