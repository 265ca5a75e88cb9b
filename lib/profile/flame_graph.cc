// A flame graph in one SVG file. It is whole without its script, which adds zoom and search.

#include <algorithm>
#include <cmath>

#include "lib/profile/formats.h"
#include "lib/profile/named_stacks.h"
#include "lib/profile/text.h"

namespace sigwalk::internal::profile {
namespace {

constexpr std::size_t kRowHeight = 17;
constexpr std::size_t kHeadingHeight = 64;

constexpr char kStyleAndControls[] = R"svg(<style>
text, input { font: 12px sans-serif }
.frame, #reset { cursor: pointer }
.frame rect { stroke: white }
.frame:hover rect { stroke: black }
.match rect { fill: #d9a0f5 }
.caller { opacity: .55 }
</style>
<rect width="100%" height="100%" fill="white"/>
<foreignObject x="8" y="30" width="230" height="28">
<input xmlns="http://www.w3.org/1999/xhtml" id="search" type="search" size="26"
 placeholder="Search (regular expression)" aria-label="Search"/>
</foreignObject>
<text id="matched" x="245" y="46"/>
<text id="reset" x="99%" y="46" text-anchor="end" display="none">Reset zoom (Esc)</text>
)svg";

// Names reach it only through the document, so none can become code.
constexpr char kScript[] = R"svg(<script><![CDATA[
"use strict";
const [search, matched, reset] =
    ["search", "matched", "reset"].map(id => document.getElementById(id));
// The root comes first, and each frame before its callees.
const frames = [...document.querySelectorAll(".frame")].map(node => ({
  node,
  name: node.querySelector("text").textContent,
  y: Number(node.getAttribute("y")),
  begin: Number(node.dataset.begin),
  end: Number(node.dataset.end),
}));

function zoom(target) {
  const percent = time => `${100 * time / (target.end - target.begin)}%`;
  for (const frame of frames) {
    const begin = Math.max(frame.begin, target.begin);
    const end = Math.min(frame.end, target.end);
    frame.node.setAttribute("display", begin < end ? "inline" : "none");
    frame.node.setAttribute("x", percent(begin - target.begin));
    frame.node.setAttribute("width", percent(Math.max(end - begin, 0)));
    frame.node.classList.toggle("caller", frame.y > target.y);
  }
  reset.setAttribute("display", target === frames[0] ? "none" : "inline");
}

// Names such as libc.so.6+0x27 and operator() match as typed, too.
function matcher(query) {
  let pattern = null;
  try { pattern = new RegExp(query); } catch { /* Plain text, then. */ }
  return name => query !== "" && (name.includes(query) || pattern?.test(name) === true);
}

function highlight(query) {
  const matches = matcher(query);
  let time = 0, countedUntil = 0;
  for (const frame of frames.slice(1)) {
    if (frame.node.classList.toggle("match", matches(frame.name)) && frame.end > countedUntil) {
      time += frame.end - frame.begin;
      countedUntil = frame.end;
    }
  }
  matched.textContent = query && `Matched: ${(100 * time / frames[0].end).toFixed(1)}%`;
}

for (const frame of frames) frame.node.addEventListener("click", () => zoom(frame));
reset.addEventListener("click", () => zoom(frames[0]));
search.addEventListener("input", () => highlight(search.value));
document.addEventListener("keydown", event => { if (event.key === "Escape") zoom(frames[0]); });
]]></script>
)svg";

struct Box {
  std::string_view name;
  std::size_t row;
  std::int64_t begin;
  std::int64_t end;
};

// Sorted stacks share their callers with the stack before, so one pass merges them. The first box,
// if there is any, spans all.
std::vector<Box> lay_out(const NamedStacks& named) {
  std::int64_t total = 0;
  for (const NamedStacks::Stack& stack : named.stacks) total += stack.value;
  if (total == 0) return {};

  std::vector<Box> boxes{{"all", 0, 0, total}};
  std::vector<std::size_t> path;  // The boxes of the stack before.
  std::int64_t reached = 0;
  const auto close_down_to = [&](std::size_t depth) {
    for (; path.size() > depth; path.pop_back()) {
      Box& box = boxes[path.back()];
      box.end = reached;
      // Browsers crawl on the slivers of a long run. Its callees have gone already, so it is last.
      if (box.end - box.begin <= total / 20'000) boxes.pop_back();
    }
  };
  for (const auto& [names, value] : named.stacks) {
    std::size_t shared = 0;
    while (shared < std::min(path.size(), names.size()) &&
           boxes[path[shared]].name.data() == named.names[names[shared]].data()) {
      ++shared;
    }
    close_down_to(shared);
    while (path.size() < names.size()) {
      boxes.push_back({named.names[names[path.size()]], path.size() + 1, reached, reached});
      path.push_back(boxes.size() - 1);
    }
    reached += value;
  }
  close_down_to(0);
  return boxes;
}

std::string xml_text(std::string_view bytes) {
  std::string text;
  for (const char c : printable(bytes)) {
    if (c == '<' || c == '>' || c == '&') {
      text += formatted("&#%d;", c);
    } else {
      text += c;
    }
  }
  return text;
}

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

// An inner <svg> clips its label, at any window width and without a script.
std::string draw(const Box& box, std::size_t y, std::int64_t total, const Type& type) {
  const std::string name = xml_text(box.name);
  const auto percent = [&](std::int64_t value) {
    return 100 * static_cast<double>(value) / static_cast<double>(total);
  };
  const std::int64_t value = box.end - box.begin;
  return formatted(
      R"(<svg class="frame" x="%.3f%%" y="%zu" width="%.3f%%" height="%zu" data-begin="%ld")"
      R"( data-end="%ld"><title>%s (%s, %.2f%%)</title>)"
      R"(<rect width="100%%" height="100%%" fill="%s"/><text x="4" y="13">%s</text></svg>)"
      "\n",
      percent(box.begin), y, percent(value), kRowHeight, box.begin, box.end, name.c_str(),
      xml_text(amount_of(value, type)).c_str(), percent(value), colour_of(box.name).c_str(),
      name.c_str());
}

}  // namespace

std::string to_flame_graph(const Data& profile) {
  const std::vector<Box> boxes = lay_out(NamedStacks(profile));
  std::size_t top_row = 0;
  for (const Box& box : boxes) top_row = std::max(top_row, box.row);
  const std::size_t root_y = kHeadingHeight + top_row * kRowHeight;

  std::string svg =
      formatted(R"(<svg xmlns="http://www.w3.org/2000/svg" width="100%%" height="%zu">)"
                "\n%s"
                R"(<text x="8" y="20" font-weight="bold">%s</text>)"
                "\n",
                root_y + kRowHeight, kStyleAndControls, xml_text(heading_of(profile)).c_str());
  for (const Box& box : boxes) {
    svg += draw(box, root_y - box.row * kRowHeight, boxes.front().end,
                profile.types[profile.default_type]);
  }
  if (!boxes.empty()) svg += kScript;
  return svg + "</svg>\n";
}

}  // namespace sigwalk::internal::profile
