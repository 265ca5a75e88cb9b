// Sampler and its rivals behind one interface, for cases that run in a child process.

#ifndef SIGWALK_BENCH_HARNESS_PROFILERS_H_
#define SIGWALK_BENCH_HARNESS_PROFILERS_H_

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <gperftools/profiler.h>
#include <sigwalk/sampler.h>

#include "bench/harness/case.h"
#include "bench/harness/loaded_peers.h"

namespace sigwalk::bench {

class Profiler {
 public:
  // Runs in the handler. `tid` is the thread that the profiler charges.
  using Observer = void (*)(pid_t tid, std::chrono::nanoseconds weight);

  // `name` is perf, cpu_timer, setitimer or gperftools. Without an observer, Sampler
  // fills its buffer.
  Profiler(const std::string& name, int hertz, Observer observer = nullptr) {
    current_observer = observer;
    // gperftools takes no more than 4,000 samples a second, and weighs them so.
    if (name == "gperftools") hertz = std::min(hertz, 4000);
    period = std::chrono::nanoseconds(std::chrono::seconds(1)) / hertz;
    if (name == "setitimer") {
      start_setitimer();
    } else if (name == "gperftools") {
      start_gperftools(hertz);
    } else {
      start_sampler(name == "perf" ? SampleSource::perf : SampleSource::cpu_timer);
    }
  }

  [[nodiscard]] int signal() const { return signal_; }
  Sampler& sampler() { return sampler_; }

 private:
  static void observe_one_period() {
    if (current_observer != nullptr) current_observer(gettid(), period);
  }

  static void start_setitimer() {
    struct sigaction action {};
    action.sa_sigaction = [](int, siginfo_t*, void*) { observe_one_period(); };
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGPROF, &action, nullptr);
    const timeval interval{0, period.count() / 1000};
    const itimerval timer{interval, interval};
    setitimer(ITIMER_PROF, &timer, nullptr);
  }

  static void start_gperftools(int hertz) {
    setenv("CPUPROFILE_FREQUENCY", std::to_string(hertz).c_str(), 1);
    decltype(&ProfilerStartWithOptions) start = nullptr;
    load_privately(start, "libprofiler.so.0", "ProfilerStartWithOptions");
    ProfilerOptions options{};
    options.filter_in_thread = [](void*) {
      observe_one_period();
      return 1;
    };
    if (start("/dev/null", &options) == 0) throw std::runtime_error("gperftools did not start");
  }

  void start_sampler(SampleSource source) {
    SamplerOptions options;
    options.source = source;
    options.period = period;
    if (current_observer != nullptr) {
      options.on_sample = [](void*, const Sample& sample) {
        current_observer(sample.tid, sample.weight);
      };
    }
    if (const std::error_code error = sampler_.start(options)) throw std::system_error(error);
    if (sampler_.source() != source) throw Unavailable("perf events are refused");
    signal_ = options.signal;
  }

  // Static, since the rivals' handlers take no argument of ours.
  static inline Observer current_observer = nullptr;
  static inline std::chrono::nanoseconds period{};

  Sampler sampler_;
  int signal_ = SIGPROF;
};

}  // namespace sigwalk::bench

#endif  // SIGWALK_BENCH_HARNESS_PROFILERS_H_
