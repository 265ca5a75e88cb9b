// What the benchmark's programs measure of themselves.

#ifndef SIGWALK_BENCH_PROGRAMS_COST_H_
#define SIGWALK_BENCH_PROGRAMS_COST_H_

#include <chrono>
#include <fstream>
#include <string>

namespace sigwalk::bench {

// A field of a file in /proc/self, such as "Rss:" of "smaps_rollup".
inline long kibibytes_of(const std::string& field, const std::string& name = "smaps_rollup") {
  std::ifstream file("/proc/self/" + name);
  long value = 0;
  for (std::string word; file >> word && word != field;) continue;
  file >> value;
  return value;
}

template <class Work>
long nanoseconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_PROGRAMS_COST_H_
