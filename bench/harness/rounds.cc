#include "bench/harness/rounds.h"

#include <algorithm>
#include <ctime>
#include <functional>
#include <utility>

#include "bench/harness/cache_sweep.h"

namespace sigwalk::bench {
namespace {

constexpr double kTurnNs = 50e3;  // Long beside the clock, short beside a timer tick.
constexpr double kCaseNs = 15e6;
constexpr std::size_t kRehearsals = 3;  // Rounds that check, warm up and size the turns.
constexpr std::size_t kLeastRounds = 3;

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

std::string name_of(Condition condition) {
  if (condition == Condition::warm) return "warm";
  return condition == Condition::cold ? "cold" : "first";
}

double now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  static const std::time_t origin = now.tv_sec;  // Keeps every nanosecond in a double.
  return static_cast<double>(now.tv_sec - origin) * 1e9 + static_cast<double>(now.tv_nsec);
}

Rounds::Rounds(Condition condition, bool has_reference)
    : condition_(condition), sides_in_use_(has_reference ? 2 : 1) {}

bool Rounds::is_rehearsal() const { return turn_ < kRehearsals * sides_in_use_; }

bool Rounds::next() {
  if (is_rehearsal()) {
    deadline_ns_ = now_ns() + kCaseNs;
    return true;
  }
  if (!is_reference() && sides_[0].ns.size() >= kLeastRounds && now_ns() > deadline_ns_) {
    return false;
  }
  if (condition_ == Condition::cold) sweep_caches();
  now_ns();  // The clock is not what should be cold.
  return true;
}

void Rounds::record(double elapsed_ns) {
  Side& side = sides_[turn_ % sides_in_use_];
  const double ns = std::max(elapsed_ns, 1.0) / static_cast<double>(side.calls);
  if (!is_rehearsal()) {
    side.ns.push_back(ns);
  } else if (condition_ == Condition::warm) {
    side.calls = static_cast<std::size_t>(kTurnNs / ns) + 1;
  }
  ++turn_;
}

Measurement Rounds::result() const {
  const auto& [subject, reference] = sides_;
  Measurement measurement;
  measurement.ns = median(subject.ns);
  if (reference.ns.empty()) return measurement;
  std::vector<double> ratios(subject.ns.size());
  std::transform(subject.ns.begin(), subject.ns.end(), reference.ns.begin(), ratios.begin(),
                 std::divides<>());
  measurement.counters["reference_ns"] = median(reference.ns);
  measurement.counters["ratio"] = median(std::move(ratios));
  return measurement;
}

}  // namespace sigwalk::bench
