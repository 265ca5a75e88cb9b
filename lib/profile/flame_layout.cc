#include "lib/profile/flame_layout.h"

#include <algorithm>
#include <queue>
#include <tuple>

namespace sigwalk::internal::profile {
namespace {

// By width alone, a few towers thousands deep would use up the boxes, and their neighbours beside
// the root would get none. A callee is always worth less than its caller.
double worth_of(const Box& box) {
  constexpr std::size_t kRowOfHalfWorth = 64;
  return static_cast<double>(box.value()) / static_cast<double>(kRowOfHalfWorth + box.row);
}

struct Candidate {
  Box box;
  std::size_t caller;  // An index among the chosen boxes.

  bool operator<(const Candidate& other) const { return worth_of(box) < worth_of(other.box); }
};

// The stacks are sorted, so those that share a callee are neighbours.
std::vector<Box> callees_of(const Box& caller, const NamedStacks& named) {
  std::vector<Box> callees;
  std::int64_t reached = caller.begin;
  for (std::size_t stack = caller.first_stack; stack < caller.end_stack; ++stack) {
    const auto& [names, value] = named.stacks[stack];
    if (names.size() > caller.row) {
      if (callees.empty() || callees.back().name != names[caller.row]) {
        callees.push_back({stack, stack, caller.row + 1, names[caller.row], reached, reached, 0});
      }
      callees.back().end_stack = stack + 1;
      callees.back().end += value;
    }
    reached += value;
  }
  return callees;
}

}  // namespace

std::vector<Box> lay_out(const NamedStacks& named, std::size_t limit) {
  if (named.stacks.empty()) return {};
  std::int64_t total = 0;
  for (const NamedStacks::Stack& stack : named.stacks) total += stack.value;

  std::vector<Box> boxes;
  std::priority_queue<Candidate> candidates;
  const auto choose = [&](Box box) {
    for (const Box& callee : callees_of(box, named)) {
      box.merged += callee.value();
      candidates.push({callee, boxes.size()});
    }
    boxes.push_back(box);
  };
  choose({0, named.stacks.size(), 0, 0, 0, total, 0});
  while (!candidates.empty()) {
    // Equals are drawn all or none, or the graph would show a difference that the profile lacks.
    std::vector<Candidate> equals;
    do {
      equals.push_back(candidates.top());
      candidates.pop();
    } while (!candidates.empty() && !(candidates.top() < equals.front()));
    if (boxes.size() + equals.size() > limit) break;
    for (const auto& [box, caller] : equals) {
      boxes[caller].merged -= box.value();
      choose(box);
    }
  }
  std::sort(boxes.begin(), boxes.end(), [](const Box& a, const Box& b) {
    return std::tie(a.begin, a.row) < std::tie(b.begin, b.row);
  });
  return boxes;
}

}  // namespace sigwalk::internal::profile
