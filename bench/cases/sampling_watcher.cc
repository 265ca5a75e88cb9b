// The share of a core that a Sampler's watcher takes, beside many sleeping threads.

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "bench/harness/case.h"
#include "bench/harness/profilers.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {
namespace {

using std::chrono::milliseconds;

// Its first number is the thread's CPU time in nanoseconds.
std::filesystem::path watchers_schedstat() {
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    if (name == "sigwalk") return thread.path() / "schedstat";
  }
  throw std::runtime_error("there is no watcher");
}

double first_number_in(const std::filesystem::path& file) {
  double number = 0;
  if (!(std::ifstream(file) >> number)) throw Unavailable("the kernel keeps no schedstat");
  return number;
}

// When churning, each thread lives for 15 ms and the next comes 10 ms later.
Measurement measure_watcher(const std::string& source, int sleepers, const std::string& load) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  for (int i = 0; i < sleepers; ++i) std::thread(pause).detach();
  const Profiler profiler(source, 1000);
  const std::filesystem::path schedstat = watchers_schedstat();
  std::this_thread::sleep_for(milliseconds(200));

  const double spent_before = first_number_in(schedstat);
  const double start = now_ns();
  while (now_ns() < start + 3.3e9) {
    if (load == "computing") continue;
    if (load == "churning")
      std::thread([] { std::this_thread::sleep_for(milliseconds(15)); }).join();
    std::this_thread::sleep_for(milliseconds(load == "idle" ? 100 : 10));
  }
  const double spent = first_number_in(schedstat) - spent_before;
  return {spent, {{"share", spent / (now_ns() - start)}}, ""};
}

const Cases sampling_watcher_cases([] {
  for (const std::string source : {"perf", "cpu_timer"}) {
    for (const int sleepers : {0, 200, 2000}) {
      for (const char* load : {"idle", "computing", "churning"}) {
        add_isolated_case(
            "sampling/full/watcher/" + source + "/" + std::to_string(sleepers) + "/" + load,
            [=] { return measure_watcher(source, sleepers, load); });
      }
    }
  }
});

}  // namespace
}  // namespace sigwalk::bench
