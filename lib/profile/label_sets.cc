#include "lib/profile/label_sets.h"

#include <algorithm>
#include <optional>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <string_view>
#include <tuple>

namespace sigwalk::internal::profile {

std::uint32_t LabelSets::intern(List<Label> labels) {
  std::vector<std::tuple<std::uint32_t, std::uint32_t, std::optional<std::int64_t>>> sorted;
  sorted.reserve(labels.size());
  for (const Label& label : labels) {
    const std::uint32_t key = texts_.intern(label.key);
    sorted.emplace_back(key, texts_.intern(label.number ? label.unit : label.text), label.number);
  }
  std::sort(sorted.begin(), sorted.end());

  std::string bytes;
  const auto put = [&](std::uint64_t value) { protozero::add_varint_to_buffer(&bytes, value); };
  for (const auto& [key, text_or_unit, number] : sorted) {
    put(key);
    put(text_or_unit);
    put(number ? 1 : 0);
    if (number) put(static_cast<std::uint64_t>(*number));
  }
  return sets_.intern(bytes);
}

std::vector<Label> LabelSets::operator[](std::uint32_t id) const {
  const std::string_view bytes = sets_[id];
  const char* next = bytes.data();
  const char* const end = next + bytes.size();
  const auto take = [&] { return protozero::decode_varint(&next, end); };

  std::vector<Label> labels;
  while (next != end) {
    const std::string_view key = texts_[take()];
    const std::string_view text_or_unit = texts_[take()];
    const bool has_number = take() != 0;
    labels.push_back(has_number ? Label(key, take(), text_or_unit) : Label(key, text_or_unit));
  }
  return labels;
}

}  // namespace sigwalk::internal::profile
