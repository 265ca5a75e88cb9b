// A flame graph in one SVG file. It is whole without its script, which adds zoom and search.
// The root is at the top, since that is where a file opens, however deep the stacks are.

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "lib/profile/flame_index.h"
#include "lib/profile/flame_layout.h"
#include "lib/profile/flame_page.h"
#include "lib/profile/formats.h"
#include "lib/profile/named_stacks.h"
#include "lib/profile/text.h"
#include "lib/profile/xml_text.h"

namespace sigwalk::internal::profile {
namespace {

constexpr std::size_t kRowHeight = 17;
constexpr std::size_t kHeadingHeight = 64;

// A browser's time grows with the number of boxes, whatever their size.
constexpr std::size_t kMostBoxes = 10'000;

// In bytes. What is not the boxes or the index is the heading, the style and the script.
constexpr std::size_t kFileLimit = 5 << 20;
constexpr std::size_t kBoxesLimit = 7 << 19;
constexpr std::size_t kBoxesAndIndexLimit = kFileLimit - (32 << 10);
constexpr std::size_t kHeadingLimit = 8 << 10;
constexpr std::size_t kLeastNameLimit = 128;
static_assert(kBoxesLimit + kMostBoxes * kLeastIndexPerBox <= kBoxesAndIndexLimit);
static_assert(kBoxesAndIndexLimit + 2 * kHeadingLimit + sizeof kFlameStyle + sizeof kFlameControls +
                  sizeof kFlameScript + 1024 <
              kFileLimit);

// A warm colour, the same for a function wherever it appears.
std::string colour_of(std::string_view name) {
  const std::size_t hash = std::hash<std::string_view>()(name);
  return formatted("#f8%02zx%02zx", 130 + hash % 95, 70 + hash / 95 % 50);
}

// Such as "1.5 ms".
std::string amount_of(std::int64_t value, const Type& type) {
  const auto real = static_cast<double>(value);
  if (type.unit == "nanoseconds") return formatted("%.1f ms", real / 1e6);
  if (type.unit == "bytes" && std::abs(real) >= 0x1p20) return formatted("%.1f MiB", real / 0x1p20);
  return std::to_string(value) + ' ' + (type.unit == "count" ? type.name : type.unit);
}

// Such as "52 samples, 0.052 s of CPU time: gzip".
std::string heading_of(const Data& profile) {
  std::string heading;
  for (std::size_t i = 0; i < profile.types.size(); ++i) {
    const Type& type = profile.types[i];
    std::int64_t total = 0;
    for (std::size_t sample = 0; sample < profile.samples.size(); ++sample) {
      total += profile.samples.value(sample, i);
    }
    if (i != 0) heading += ", ";
    heading += type.unit == "nanoseconds" ? formatted("%.3f s", static_cast<double>(total) / 1e9)
                                          : amount_of(total, type);
    if (type.unit != "count") heading += " of " + (type.name == "cpu" ? "CPU time" : type.name);
    if (i == profile.default_type && i + 1 != profile.types.size()) heading += " (shown)";
  }
  return profile.title.empty() ? heading : heading + ": " + profile.title;
}

std::size_t top_of(std::size_t row) { return kHeadingHeight + row * kRowHeight; }

// An inner <svg> clips its label, at any window width and without a script.
std::string draw(const Box& box, const std::string& name, std::int64_t total, const Type& type) {
  const auto percent = [&](std::int64_t value) {
    return 100 * static_cast<double>(value) / static_cast<double>(total);
  };
  const auto amount = [&](std::int64_t value) {
    return shortened(xml_text(amount_of(value, type)), kLeastNameLimit);
  };
  const double width = percent(box.value());
  const std::string merged =
      box.merged == 0 ? "" : "; " + amount(box.merged) + " in merged callees";
  return formatted(
      R"(<svg class="frame" x="%.3f%%" y="%zu" width="%.3f%%" height="%zu" data-begin="%ld")"
      R"( data-end="%ld"%s><title>%s (%s, %.2f%%)%s</title>)"
      R"(<rect width="100%%" height="100%%" fill="%s"/><text x="4" y="13">%s</text></svg>)"
      "\n",
      percent(box.begin), top_of(box.row), width, kRowHeight, box.begin, box.end,
      width < kThinPercent ? R"( data-thin="")" : "", name.c_str(), amount(box.value()).c_str(),
      width, merged.c_str(), colour_of(name).c_str(), name.c_str());
}

// Empty if that takes more than kBoxesLimit.
std::optional<std::string> draw_all(const std::vector<Box>& boxes,
                                    const std::vector<std::string>& xml_names,
                                    std::size_t name_limit, const Type& type) {
  std::string svg;
  for (const Box& box : boxes) {
    const std::string name = box.row == 0 ? "all" : shortened(xml_names[box.name], name_limit);
    svg += draw(box, name, boxes.front().end, type);
    if (svg.size() > kBoxesLimit) return std::nullopt;
  }
  return svg;
}

struct Drawing {
  std::vector<Box> boxes;
  std::string svg;  // The boxes and their index.
};

// Gives up the ends of the longest names first, and then more frames.
Drawing draw_to_fit(const NamedStacks& named, const Type& type) {
  std::vector<std::string> xml_names;
  xml_names.reserve(named.names.size());
  for (const std::string_view name : named.names) xml_names.push_back(xml_text(name));

  std::vector<Box> boxes = lay_out(named, kMostBoxes);
  std::size_t name_limit = 0;
  for (const Box& box : boxes) name_limit = std::max(name_limit, xml_names[box.name].size());
  name_limit = std::clamp(name_limit, kLeastNameLimit, kBoxesLimit);
  for (;;) {
    if (std::optional<std::string> svg = draw_all(boxes, xml_names, name_limit, type)) {
      *svg +=
          search_index_of(named, xml_names, boxes, name_limit, kBoxesAndIndexLimit - svg->size());
      return {std::move(boxes), std::move(*svg)};
    }
    if (name_limit > kLeastNameLimit) {
      name_limit = std::max(name_limit / 2, kLeastNameLimit);
    } else {
      boxes = lay_out(named, boxes.size() * 7 / 8);
    }
  }
}

// It follows the boxes in the file, so that it covers them when the script keeps it in view.
std::string draw_bar(const std::string& heading, bool has_merged) {
  return formatted(R"(<g id="bar"><rect width="100%%" height="%zu" fill="white"/>)"
                   "\n"
                   R"(<text x="8" y="20" font-weight="bold">%s</text>)"
                   "\n%s%s</g>\n",
                   kHeadingHeight, heading.c_str(), kFlameControls,
                   has_merged ? kFlameMergedNote : "");
}

}  // namespace

std::string to_flame_graph(const Data& profile) {
  const Drawing drawing = draw_to_fit(NamedStacks(profile), profile.types[profile.default_type]);
  std::size_t last_row = 0;
  bool has_merged = false;
  for (const Box& box : drawing.boxes) {
    last_row = std::max(last_row, box.row);
    has_merged |= box.merged != 0;
  }
  const std::string heading = shortened(xml_text(heading_of(profile)), kHeadingLimit);
  // The style fills a window, and the width is for an <img>, which would otherwise get 300 pixels.
  // Without a title at the start, Chromium looks through all the boxes for one at each box's title.
  return formatted(R"(<svg xmlns="http://www.w3.org/2000/svg" width="1200" height="%zu")"
                   R"( style="width: 100%%"><title>%s</title>)"
                   "\n",
                   top_of(last_row + 1), heading.c_str()) +
         kFlameStyle + drawing.svg + draw_bar(heading, has_merged) +
         (drawing.boxes.empty() ? "" : kFlameScript) + "</svg>\n";
}

}  // namespace sigwalk::internal::profile
