// A flame graph in one SVG file. It is whole without its script, which adds zoom and search.

#include <algorithm>

#include "tools/record/formats.h"
#include "tools/record/text.h"

namespace sigwalk::tool {
namespace {

using std::chrono::nanoseconds;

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
  nanoseconds begin;
  nanoseconds end;
};

// Sorted stacks share their callers with the stack before, so one pass merges them.
std::vector<Box> lay_out(const Profile& profile) {
  std::vector<Box> boxes{{"all", 0, {}, profile.total.time}};
  std::vector<std::size_t> path;  // The boxes of the stack before.
  nanoseconds time{0};
  for (const auto& [names, tally] : named_stacks(profile)) {
    std::size_t shared = 0;
    while (shared < std::min(path.size(), names.size()) &&
           boxes[path[shared]].name == names[shared]) {
      ++shared;
    }
    path.resize(shared);
    while (path.size() < names.size()) {
      boxes.push_back({names[path.size()], path.size() + 1, time, time});
      path.push_back(boxes.size() - 1);
    }
    time += tally.time;
    for (const std::size_t box : path) boxes[box].end = time;
  }
  // Browsers crawl on the slivers of a long run.
  const auto is_sliver = [&](const Box& box) { return box.end - box.begin <= time / 20'000; };
  boxes.erase(std::remove_if(boxes.begin(), boxes.end(), is_sliver), boxes.end());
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

// An inner <svg> clips its label, at any window width and without a script.
std::string draw(const Box& box, std::size_t y, nanoseconds total) {
  const std::string name = xml_text(box.name);
  const double time = seconds(box.end - box.begin);
  const double percent = 100 * time / seconds(total);
  return formatted(
      R"(<svg class="frame" x="%.3f%%" y="%zu" width="%.3f%%" height="%zu" data-begin="%ld")"
      R"( data-end="%ld"><title>%s (%.1f ms, %.2f%%)</title>)"
      R"(<rect width="100%%" height="100%%" fill="%s"/><text x="4" y="13">%s</text></svg>)"
      "\n",
      100 * seconds(box.begin) / seconds(total), y, percent, kRowHeight, box.begin.count(),
      box.end.count(), name.c_str(), 1000 * time, percent, colour_of(box.name).c_str(),
      name.c_str());
}

}  // namespace

std::string to_flame_graph(const Profile& profile) {
  const std::vector<Box> boxes = lay_out(profile);
  std::size_t top_row = 0;
  for (const Box& box : boxes) top_row = std::max(top_row, box.row);
  const std::size_t root_y = kHeadingHeight + top_row * kRowHeight;

  std::string svg = formatted(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="100%%" height="%zu">)"
      "\n%s"
      R"(<text x="8" y="20" font-weight="bold">%zu samples, %.3f s of CPU time: %s</text>)"
      "\n",
      root_y + kRowHeight, kStyleAndControls, profile.total.samples, seconds(profile.total.time),
      xml_text(profile.command).c_str());
  for (const Box& box : boxes) svg += draw(box, root_y - box.row * kRowHeight, profile.total.time);
  if (!boxes.empty()) svg += kScript;
  return svg + "</svg>\n";
}

}  // namespace sigwalk::tool
