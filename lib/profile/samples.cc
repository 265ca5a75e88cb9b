#include "lib/profile/samples.h"

#include <algorithm>
#include <tuple>

namespace sigwalk::internal::profile {
namespace {

struct PackedLabel {
  std::uint32_t key;
  std::uint32_t text_or_unit;
  std::int64_t is_number;
  std::int64_t number;

  bool operator<(const PackedLabel& other) const {
    return std::tie(key, text_or_unit, is_number, number) <
           std::tie(other.key, other.text_or_unit, other.is_number, other.number);
  }
};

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
  std::string key;
  key.reserve((1 + stack.size()) * sizeof(std::uint32_t));
  pack(key, label_set_id(labels));
  for (const Profile::Location location : stack) pack(key, location);

  make_room(values_, types);
  const std::size_t sample = keys_.intern(key);
  values_.resize(keys_.size() * types);
  for (std::size_t type = 0; type < types; ++type) {
    values_[sample * types + type] += values[type];
    magnitudes_[type] += magnitude_of(values[type]);
  }
  return {};
}

std::uint32_t Samples::label_set_id(List<Label> labels) {
  const auto id = [&](std::string_view text) { return label_texts_.intern(std::string(text)); };
  std::vector<PackedLabel> sorted;
  for (const Label& label : labels) {
    sorted.push_back({id(label.key), id(label.number ? label.unit : label.text),
                      label.number ? 1 : 0, label.number.value_or(0)});
  }
  std::sort(sorted.begin(), sorted.end());
  std::string bytes;
  for (const PackedLabel& label : sorted) pack(bytes, label);
  return label_sets_.intern(bytes);
}

std::vector<Label> Samples::labels(std::size_t sample) const {
  std::string_view key = keys_[sample];
  std::vector<Label> labels;
  for (std::string_view bytes = label_sets_[unpack<std::uint32_t>(key)]; !bytes.empty();) {
    const auto label = unpack<PackedLabel>(bytes);
    const std::string& name = label_texts_[label.key];
    const std::string& text = label_texts_[label.text_or_unit];
    labels.push_back(label.is_number != 0 ? Label(name, label.number, text) : Label(name, text));
  }
  return labels;
}

}  // namespace sigwalk::internal::profile
