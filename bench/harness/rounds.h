// Times a subject and its reference in turns so short that both meet the same
// noise. A machine's speed drifts; the ratio within a round does not.
//
//   Rounds rounds(Condition::warm);
//   while (rounds.next()) rounds.record(time(rounds.is_reference() ? b : a, rounds.calls()));
//   return rounds.result();

#ifndef SIGWALK_BENCH_HARNESS_ROUNDS_H_
#define SIGWALK_BENCH_HARNESS_ROUNDS_H_

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "bench/harness/case.h"

namespace sigwalk::bench {

enum class Condition {
  warm,   // Many calls in a row.
  cold,   // One call, after the CPU's caches have been swept.
  first,  // One call, which the case makes on a new thread.
};

std::string name_of(Condition condition);

// A monotonic clock.
double now_ns();

class Rounds {
 public:
  explicit Rounds(Condition condition, bool has_reference = true);

  // Prepares the next turn, or returns false when there have been enough.
  bool next();
  [[nodiscard]] bool is_reference() const { return turn_ % sides_in_use_ == 1; }
  [[nodiscard]] std::size_t calls() const { return sides_[turn_ % sides_in_use_].calls; }
  // Takes the difference of now_ns() across calls() calls.
  void record(double elapsed_ns);

  // Medians over the rounds: the subject's time, `reference_ns` and their `ratio`.
  [[nodiscard]] Measurement result() const;

 private:
  struct Side {
    std::size_t calls = 1;
    std::vector<double> ns;
  };

  [[nodiscard]] bool is_rehearsal() const;

  Condition condition_;
  std::size_t sides_in_use_;
  std::array<Side, 2> sides_;
  std::size_t turn_ = 0;
  double deadline_ns_ = 0;
};

// Times an operation that has no reference.
template <class Operation>
Measurement measure_calls(Operation operation, Condition condition = Condition::warm) {
  Rounds rounds(condition, /*has_reference=*/false);
  while (rounds.next()) {
    const std::size_t calls = rounds.calls();
    const double start = now_ns();
    for (std::size_t call = 0; call < calls; ++call) operation();
    rounds.record(now_ns() - start);
  }
  return rounds.result();
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_ROUNDS_H_
