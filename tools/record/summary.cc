#include "tools/record/summary.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <map>
#include <string>

#include "tools/mailbox.h"

namespace sigwalk::tool {
namespace {

using std::chrono::nanoseconds;

double seconds(nanoseconds time) { return std::chrono::duration<double>(time).count(); }

// It cuts between characters, not inside one.
std::string shortened(const std::string& utf8) {
  std::size_t size = 120;
  if (utf8.size() <= size) return utf8;
  while ((utf8[size] & 0xc0) == 0x80) --size;
  return utf8.substr(0, size) + "...";
}

void print_top_functions(const Summary& summary, Profile& profile) {
  constexpr std::size_t kShown = 10;
  std::map<std::string, nanoseconds> own_times;
  for (const auto& [location, time] : summary.own_times) {
    own_times[profile.function_at(location)] += time;
  }
  for (std::size_t row = 0; row < kShown && !own_times.empty(); ++row) {
    const auto top = std::max_element(own_times.begin(), own_times.end(),
                                      [](auto& a, auto& b) { return a.second < b.second; });
    const auto& [name, time] = *top;
    std::fprintf(stderr, "%6.1f%%  %s\n", 100 * seconds(time) / seconds(summary.sampled_time),
                 shortened(name).c_str());
    own_times.erase(top);
  }
}

void print_warnings(const Summary& summary) {
  if (summary.cut != 0) {
    std::fprintf(stderr, "sigwalk: %" PRIu64 " stacks were cut at %zu frames\n", summary.cut,
                 kMaxDepth);
  }
  summary.unsampled.print();
  const nanoseconds missed = summary.cpu_time - summary.sampled_time;
  if (missed > summary.cpu_time / 10 && missed > std::chrono::milliseconds(50)) {
    std::fprintf(stderr, "sigwalk: %.3f s is in no sample%s\n", seconds(missed),
                 summary.unsampled.empty()
                     ? ", as a rule because processes or threads were very short, or "
                       "had the sampling signal blocked"
                     : "");
  }
}

}  // namespace

void Unsampled::add(pid_t pid, const std::string& name, const std::string& reason) {
  ++groups_.try_emplace({name, reason}, Group{pid, 0}).first->second.count;
}

void Unsampled::print() const {
  for (const auto& [key, group] : groups_) {
    // A program chooses its name, which must not reach the terminal as a command.
    std::string name = key.first;
    std::replace_if(
        name.begin(), name.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
    const std::string more =
        group.count > 1 ? " and " + std::to_string(group.count - 1) + " more" : "";
    std::fprintf(stderr, "sigwalk: not sampled: %s (process %d%s) %s\n", name.c_str(), group.first,
                 more.c_str(), key.second.c_str());
  }
}

void print(const Summary& summary, Profile& profile) {
  print_top_functions(summary, profile);
  std::fprintf(stderr, "sigwalk: %" PRIu64 " samples, %" PRIu64 " dropped", summary.samples,
               summary.dropped);
  if (summary.samples != 0) {
    // Rounded down, so that 100% means all.
    const std::uint64_t basis_points = summary.complete * 10'000 / summary.samples;
    std::fprintf(stderr, ", %.2f%% complete stacks", static_cast<double>(basis_points) / 100);
  }
  std::fprintf(stderr, "\nsigwalk: they cover %.3f s of %.3f s of CPU time\n",
               seconds(summary.sampled_time), seconds(summary.cpu_time));
  print_warnings(summary);
}

}  // namespace sigwalk::tool
