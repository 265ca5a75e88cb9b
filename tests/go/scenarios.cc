// A C++ host with a Go library. Go takes SIGURG for itself when it is loaded.

#include <dlfcn.h>

#include <atomic>

#include <sigwalk/handshake.h>

#include "tests/sampler/fixtures.h"

namespace sigwalk::test {
namespace {

long (*sum_on_goroutines)(int goroutines, int n) = nullptr;

void load_go() {
  void* const library = dlopen(beside_program("libgo_library.so"), RTLD_NOW);
  CHECK(library != nullptr);
  sum_on_goroutines = reinterpret_cast<long (*)(int, int)>(dlsym(library, "sum_on_goroutines"));
}

void work_in_go() { CHECK_THAT(sum_on_goroutines(500, 20), ==, 500 * 6765L); }

bool is_in_go(void* pc) {
  Dl_info go{};
  Dl_info module{};
  CHECK(dladdr(reinterpret_cast<void*>(sum_on_goroutines), &go) != 0);
  return dladdr(pc, &module) != 0 && module.dli_fbase == go.dli_fbase;
}

SCENARIO_ONCE(goroutines_are_sampled) {
  load_go();
  Sampler sampler;
  CHECK(sampler.start({}) == std::errc::device_or_resource_busy);
  SamplerOptions options;
  options.signal = SIGPROF;
  options.period = microseconds(100);
  CHECK(!sampler.start(options));
  const int wanted = sampler.source() == SampleSource::perf ? 3000 : 200;
  for (int samples = 0; samples < wanted;) {
    work_in_go();
    sampler.drain([&](const Sample& sample) { samples += is_in_go(sample.pcs[0]); });
  }
  CHECK_THAT(sampler.stats().short_of_stack, ==, 0);
}

SCENARIO_ONCE(goroutines_are_paused) {
  load_go();
  HandshakeOptions options;
  options.signal = SIGPROF;
  Handshake handshake;
  CHECK(!handshake.start(options));
  std::atomic<int> traces{0};  // Only counts.
  std::thread tracer([&] {
    const auto count = [&](const ThreadTrace& trace) { traces += is_in_go(trace.pcs[0]); };
    while (traces < 300) CHECK(!handshake.trace_all_threads(UnwindTables(), count));
  });
  while (traces < 300) work_in_go();
  tracer.join();
}

SCENARIO_ONCE(go_may_take_the_signal_from_a_running_sampler) {
  Sampler sampler;
  CHECK(!sampler.start({}));
  load_go();
  const sighandler_t gos = handler_of(SIGURG);
  while (!sampler.stats().signal_lost) work_in_go();
  sampler.stop();
  CHECK(handler_of(SIGURG) == gos);
  work_in_go();
}

}  // namespace
}  // namespace sigwalk::test
