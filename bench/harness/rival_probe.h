// A way to find out whether pages can be read. Defining one, in any file under
// bench/strategies/, puts it in the cost table and the truth table.

#ifndef SIGWALK_BENCH_HARNESS_RIVAL_PROBE_H_
#define SIGWALK_BENCH_HARNESS_RIVAL_PROBE_H_

#include <cstddef>
#include <string>

namespace sigwalk::bench {

class RivalProbe {
 public:
  static constexpr std::size_t kMaxPages = 32;

  // Whether all `pages` pages from `first`, which is page-aligned, can be read.
  using Function = bool (*)(char* first, std::size_t pages);

  RivalProbe(const std::string& name, Function can_read);
};

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_RIVAL_PROBE_H_
