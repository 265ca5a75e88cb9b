// Counts system calls by making them in a traced child.

#ifndef SIGWALK_BENCH_HARNESS_SYSTEM_CALL_COUNTER_H_
#define SIGWALK_BENCH_HARNESS_SYSTEM_CALL_COUNTER_H_

#include <sys/types.h>

#include <cstddef>
#include <optional>

namespace sigwalk::bench {

// In three steps and with no callback, which would add frames to the stack:
//
//   SystemCallCounter counter;
//   if (counter.in_child()) {
//     SystemCallCounter::start();
//     work();
//     SystemCallCounter::finish();
//   }
//   return counter.wait();
class SystemCallCounter {
 public:
  SystemCallCounter();  // Forks.

  [[nodiscard]] bool in_child() const { return child_ == 0; }
  static void start();
  [[noreturn]] static void finish();

  // Empty where the machine refuses ptrace.
  [[nodiscard]] std::optional<std::size_t> wait() const;

 private:
  pid_t child_;
};

// Without the vDSO, the clock's calls would be counted as those of what it times.
bool clock_makes_no_system_call();

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_SYSTEM_CALL_COUNTER_H_
