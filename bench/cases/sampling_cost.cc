// What a sample costs the thread: in the profiler's handler, and in getting there and back.

#include <algorithm>
#include <atomic>
#include <csignal>
#include <string>
#include <vector>

#include "bench/harness/call_chain.h"
#include "bench/harness/case.h"
#include "bench/harness/profilers.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {
namespace {

struct sigaction profilers_action;

// Shared only by a thread and its handler; it orders nothing.
thread_local std::atomic<double> handler_ns{0};

void timed_handler(int signal, siginfo_t* info, void* context) {
  const double start = now_ns();
  profilers_action.sa_sigaction(signal, info, context);
  handler_ns = handler_ns + now_ns() - start;
}

double median(std::vector<double>& values) {
  if (values.empty()) throw std::runtime_error("no samples");
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// A thread reads the clock in a loop. A signal leaves a gap between two readings, and
// the part of it that is not the handler's is the delivery's.
Measurement measure_cost(const std::string& name, int hertz) {
  const Profiler profiler(name, hertz);
  sigaction(profiler.signal(), nullptr, &profilers_action);
  struct sigaction timed = profilers_action;
  timed.sa_sigaction = timed_handler;
  sigaction(profiler.signal(), &timed, nullptr);

  std::vector<double> handler;
  std::vector<double> delivery;
  CallChain(32, on_new_thread).run([&] {
    const double end = now_ns() + 0.5e9;
    // The signal may come just before or just after a reading, so the gap spans three.
    for (double earlier = now_ns(), last = earlier; last < end;) {
      const double spent = handler_ns.exchange(0);
      const double time = now_ns();
      if (spent > 0) {
        handler.push_back(spent);
        delivery.push_back(time - earlier - spent);
      }
      earlier = spent > 0 ? now_ns() : last;
      last = spent > 0 ? earlier : time;
    }
  });
  return {median(handler), {{"delivery_ns", median(delivery)}}, ""};
}

const Cases sampling_cost_cases([] {
  for (const std::string name : {"perf", "cpu_timer", "setitimer", "gperftools"}) {
    for (const int hertz : {1000, 10000}) {
      if (hertz > 1000 && name != "perf") continue;  // The others fire once a tick at most.
      add_isolated_case(std::string("sampling/") + (name == "perf" ? "quick" : "full") + "/cost/" +
                            std::to_string(hertz) + "/" + name,
                        [=] { return measure_cost(name, hertz); });
    }
  }
});

}  // namespace
}  // namespace sigwalk::bench
