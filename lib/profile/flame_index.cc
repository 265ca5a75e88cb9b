#include "lib/profile/flame_index.h"

#include <algorithm>
#include <cstdint>
#include <map>
#include <utility>

namespace sigwalk::internal::profile {
namespace {

// The part of a box whose merged callees have one set of names. A search asks only whether any of
// them matches, so their order and their repeats are of no use, and most stacks fall together.
struct MergedPart {
  std::size_t box;
  std::vector<std::uint32_t> names;
  std::int64_t value;
};

// The most valuable come first.
std::vector<MergedPart> merged_parts_of(const NamedStacks& named, const std::vector<Box>& boxes) {
  // Callees follow their callers, so the last box over a stack is its deepest.
  std::vector<std::size_t> deepest(named.stacks.size());
  for (std::size_t box = 0; box < boxes.size(); ++box) {
    for (std::size_t i = boxes[box].first_stack; i < boxes[box].end_stack; ++i) deepest[i] = box;
  }
  std::map<std::pair<std::size_t, std::vector<std::uint32_t>>, std::int64_t> sums;
  for (std::size_t i = 0; i < named.stacks.size(); ++i) {
    const auto& [names, value] = named.stacks[i];
    const auto drawn = static_cast<std::ptrdiff_t>(boxes[deepest[i]].row);
    std::vector<std::uint32_t> rest(names.begin() + drawn, names.end());
    std::sort(rest.begin(), rest.end());
    if (!rest.empty())
      sums[{deepest[i], {rest.begin(), std::unique(rest.begin(), rest.end())}}] += value;
  }
  std::vector<MergedPart> parts;
  parts.reserve(sums.size());
  while (!sums.empty()) {
    const auto sum = sums.extract(sums.begin());
    parts.push_back({sum.key().first, std::move(sum.key().second), sum.mapped()});
  }
  std::stable_sort(parts.begin(), parts.end(),
                   [](const MergedPart& a, const MergedPart& b) { return a.value > b.value; });
  return parts;
}

class IndexWriter {
 public:
  IndexWriter(const std::vector<std::string>& xml_names, std::size_t room)
      : xml_names_(xml_names), room_(room) {}

  void add_shortened(std::size_t box, std::uint32_t name) {
    shortened_ += std::to_string(box) + ' ' + number_of(name) + '\n';
  }

  void add_merged(const MergedPart& part) {
    // Most parts of a huge profile come when the room is gone, and are not worth spelling out.
    const bool may_fit = 2 * part.names.size() < room_;
    if (!may_fit || !append_if_room(merged_, line_of(part))) unlisted_[part.box] += part.value;
  }

  std::string finish() && {
    for (const auto& [box, value] : unlisted_) {
      merged_ += std::to_string(box) + ' ' + std::to_string(value) + " ?\n";
    }
    return element("names", names_) + element("shortened", shortened_) + element("merged", merged_);
  }

 private:
  static std::string element(const std::string& id, const std::string& lines) {
    return "<metadata id=\"" + id + "\">" + lines + "</metadata>\n";
  }

  bool append_if_room(std::string& lines, const std::string& line) {
    if (line.size() >= room_) return false;
    room_ -= line.size() + 1;
    lines.append(line) += '\n';
    return true;
  }

  std::string line_of(const MergedPart& part) {
    std::string line = std::to_string(part.box) + ' ' + std::to_string(part.value);
    for (const std::uint32_t name : part.names) line += ' ' + number_of(name);
    return line;
  }

  std::string number_of(std::uint32_t name) {
    if (numbers_.count(name) == 0 && !append_if_room(names_, xml_names_[name])) return "?";
    return std::to_string(numbers_.try_emplace(name, numbers_.size()).first->second);
  }

  const std::vector<std::string>& xml_names_;
  std::size_t room_;
  std::map<std::uint32_t, std::size_t> numbers_;  // The line of each name that is listed.
  std::map<std::size_t, std::int64_t> unlisted_;  // By box, the parts that there was no room for.
  std::string names_;
  std::string shortened_;
  std::string merged_;
};

}  // namespace

std::string search_index_of(const NamedStacks& named, const std::vector<std::string>& xml_names,
                            const std::vector<Box>& boxes, std::size_t name_limit,
                            std::size_t size_limit) {
  // A box may need a line for its name, and one for its unlisted parts, whatever room is left.
  IndexWriter writer(xml_names, size_limit - kLeastIndexPerBox * boxes.size());
  for (std::size_t box = 1; box < boxes.size(); ++box) {
    const std::uint32_t name = boxes[box].name;
    if (xml_names[name].size() > name_limit) writer.add_shortened(box, name);
  }
  for (const MergedPart& part : merged_parts_of(named, boxes)) writer.add_merged(part);
  return std::move(writer).finish();
}

}  // namespace sigwalk::internal::profile
