// The two formats that are plain text: folded stacks and the summary.

#include <algorithm>
#include <cinttypes>

#include "tools/mailbox.h"
#include "tools/record/formats.h"
#include "tools/record/text.h"

namespace sigwalk::tool {
namespace {

using std::chrono::nanoseconds;

std::string top_functions(const Profile& profile) {
  constexpr std::size_t kShown = 10;
  constexpr std::size_t kWidth = 120;
  std::map<std::string_view, nanoseconds> own_times;
  for (const Stack& stack : profile.stacks) {
    own_times[profile.locations[stack.locations.front()].lines.front().function] +=
        stack.tally.time;
  }
  std::string text;
  for (std::size_t row = 0; row < kShown && !own_times.empty(); ++row) {
    const auto top = std::max_element(own_times.begin(), own_times.end(),
                                      [](auto& a, auto& b) { return a.second < b.second; });
    const auto& [name, time] = *top;
    text += formatted("%6.1f%%  %s%s\n", 100 * seconds(time) / seconds(profile.total.time),
                      printable(name.substr(0, kWidth)).c_str(), name.size() > kWidth ? "..." : "");
    own_times.erase(top);
  }
  return text;
}

std::string warnings(const Profile& profile) {
  std::string text;
  if (profile.cut != 0) {
    text +=
        formatted("sigwalk: %" PRIu64 " stacks were cut at %zu frames\n", profile.cut, kMaxDepth);
  }
  if (profile.samplers_failed != 0) {
    text += formatted("sigwalk: sampling could not start in %" PRIu64
                      " processes: SIGURG was in use,\n"
                      "         a resource ran out, or the program uses ThreadSanitizer\n",
                      profile.samplers_failed);
  } else if (profile.samplers_started == 0) {
    text += "sigwalk: the agent never started: the program may be static or set-uid\n";
  }
  const nanoseconds missed = profile.cpu_time - profile.total.time;
  if (missed > profile.cpu_time / 10 && missed > std::chrono::milliseconds(50)) {
    text += formatted(
        "sigwalk: %.3f s is in no sample. Likely causes: very short processes or threads;\n"
        "         children that are static or set-uid, or lost LD_PRELOAD\n",
        seconds(missed));
  }
  return text;
}

}  // namespace

// A sample may stand for several periods, so the counts are of periods. Rounding
// the running total keeps their sum true.
std::string to_folded(const Profile& profile) {
  std::string text;
  nanoseconds unwritten = profile.period / 2;
  for (const auto& [names, tally] : named_stacks(profile)) {
    unwritten += tally.time;
    const auto periods = unwritten / profile.period;
    unwritten %= profile.period;
    if (periods == 0) continue;
    for (const std::string_view name : names) text += printable(name, ";") + ';';
    text.back() = ' ';
    text += std::to_string(periods) + '\n';
  }
  return text;
}

std::string to_summary(const Profile& profile) {
  std::string text = top_functions(profile);
  const std::uint64_t samples = profile.total.samples;
  text += formatted("sigwalk: %" PRIu64 " samples, %" PRIu64 " dropped", samples, profile.dropped);
  if (samples != 0) {
    // Rounded down, so that 100% means all.
    const std::uint64_t basis_points = profile.complete * 10'000 / samples;
    text += formatted(", %.2f%% complete stacks", static_cast<double>(basis_points) / 100);
  }
  text += formatted("\nsigwalk: they cover %.3f s of %.3f s of CPU time\n",
                    seconds(profile.total.time), seconds(profile.cpu_time));
  return text + warnings(profile);
}

}  // namespace sigwalk::tool
