// The parts of a flame graph that are the same for every profile.

#ifndef SIGWALK_LIB_PROFILE_FLAME_PAGE_H_
#define SIGWALK_LIB_PROFILE_FLAME_PAGE_H_

namespace sigwalk::internal::profile {

// A thin frame has no room for its label, and an outline would cover it. Laying out labels is also
// most of a browser's work.
inline constexpr char kFlameStyle[] = R"svg(<style>
text, input { font: 12px sans-serif }
.frame, #reset { cursor: pointer }
.frame rect { stroke: white }
.frame[data-thin] rect { stroke: none }
.frame[data-thin] text { display: none }
.frame:hover rect { stroke: black }
.match-within rect { fill: #ecd5f8 }
.match rect { fill: #d9a0f5 }
.caller { opacity: .55 }
</style>
<rect width="100%" height="100%" fill="white"/>
)svg";

// The script has this number too.
inline constexpr double kThinPercent = 0.4;

inline constexpr char kFlameControls[] = R"svg(<foreignObject x="8" y="30" width="230" height="28">
<input xmlns="http://www.w3.org/1999/xhtml" id="search" type="search" size="26"
 placeholder="Search (regular expression)" aria-label="Search"/>
</foreignObject>
<text id="matched" x="245" y="46"/>
<text id="reset" x="99%" y="46" text-anchor="end" display="none">Reset zoom (Esc)</text>
)svg";

inline constexpr char kFlameMergedNote[] =
    R"svg(<text x="430" y="46" fill="#666">Thin or deep frames are merged into their callers.</text>
)svg";

// Names reach it only through the document, so none can become code.
inline constexpr char kFlameScript[] = R"svg(<script><![CDATA[
"use strict";
const [bar, search, matched, reset] =
    ["bar", "search", "matched", "reset"].map(id => document.getElementById(id));
// The root comes first, and each frame before its callees.
const frames = [...document.querySelectorAll(".frame")].map(node => ({
  node,
  name: node.querySelector("text").textContent,
  y: Number(node.getAttribute("y")),
  begin: Number(node.dataset.begin),
  end: Number(node.dataset.end),
  merged: [],
}));
const root = frames[0];

// A name that the file had no room for is undefined.
const linesOf = id => document.getElementById(id).textContent.split("\n").slice(0, -1);
const recordsOf = id => linesOf(id).map(line => line.split(" "));
const names = linesOf("names");
for (const [frame, name] of recordsOf("shortened")) {
  frames[frame].start = frames[frame].name.slice(0, -1);
  frames[frame].name = names[name];
}
for (const [frame, value, ...numbers] of recordsOf("merged")) {
  frames[frame].merged.push({value: Number(value), names: numbers.map(number => names[number])});
}

// Even an attribute that is set to the value it has makes work for the browser.
function update(node, attribute, value) {
  if (node.getAttribute(attribute) !== value) node.setAttribute(attribute, value);
}

function zoom(target) {
  const percent = time => 100 * time / (target.end - target.begin);
  for (const frame of frames) {
    const begin = Math.max(frame.begin, target.begin);
    const width = percent(Math.min(frame.end, target.end) - begin);
    if (width > 0) {
      frame.node.removeAttribute("display");
      update(frame.node, "x", `${percent(begin - target.begin).toFixed(3)}%`);
      update(frame.node, "width", `${width.toFixed(3)}%`);
      frame.node.toggleAttribute("data-thin", width < 0.4);
      frame.node.classList.toggle("caller", frame.y < target.y);
    } else {
      update(frame.node, "display", "none");
    }
  }
  reset.setAttribute("display", target === root ? "none" : "inline");
  // The frame stays under the pointer, unless that leaves no room to see its callees.
  const top = target.y - scrollY;
  if (top < root.y || top > 0.75 * innerHeight) scrollTo(0, target.y - root.y - innerHeight / 4);
}

// Names such as libc.so.6+0x27 and operator() match as typed, too.
function matcher(query) {
  let pattern = null;
  try { pattern = new RegExp(query); } catch { /* Plain text, then. */ }
  const answers = new Map([[undefined, false]]);
  return name => {
    if (!answers.has(name)) {
      answers.set(name, query !== "" && (name.includes(query) || pattern?.test(name) === true));
    }
    return answers.get(name);
  };
}

// The share of the stacks that have a frame which passes one test, or a merged name the other.
function share(frameCounts, nameCounts) {
  let time = 0, countedUntil = 0;
  for (const frame of frames) {
    if (frame.end <= countedUntil) continue;
    if (frame !== root && frameCounts(frame)) {
      time += frame.end - frame.begin;
      countedUntil = frame.end;
    } else {
      for (const part of frame.merged) if (part.names.some(nameCounts)) time += part.value;
    }
  }
  return `${(100 * time / root.end).toFixed(1)}%`;
}

function highlight(query) {
  const matches = matcher(query);
  const mayMatch = name => name === undefined || matches(name);
  const isMatch = frame => frame !== root && matches(frame.name ?? frame.start);
  for (const frame of frames) {
    frame.node.classList.toggle("match", isMatch(frame));
    const hasMatch = frame.merged.some(part => part.names.some(matches));
    frame.node.classList.toggle("match-within", hasMatch);
  }
  const least = share(isMatch, matches), most = share(frame => mayMatch(frame.name), mayMatch);
  matched.textContent = query && `Matched: ${least === most ? least : `${least} to ${most}`}`;
}

for (const frame of frames) frame.node.addEventListener("click", () => zoom(frame));
reset.addEventListener("click", () => zoom(root));
search.addEventListener("input", () => highlight(search.value));
document.addEventListener("keydown", event => { if (event.key === "Escape") zoom(root); });
// SVG has no fixed positioning.
addEventListener("scroll", () => bar.setAttribute("transform", `translate(0 ${scrollY})`));
]]></script>
)svg";

}  // namespace sigwalk::internal::profile

#endif  // SIGWALK_LIB_PROFILE_FLAME_PAGE_H_
