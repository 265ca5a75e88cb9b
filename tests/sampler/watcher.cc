// When there is a watcher, and that libraries are followed without one.

#include <dlfcn.h>

#include <filesystem>
#include <fstream>
#include <string>

#include "tests/sampler/fixtures.h"

namespace sigwalk::test {
namespace {

// By name, since ThreadSanitizer has threads of its own.
int count_watchers() {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(thread.path() / "comm") >> name;
    if (name == "sigwalk") ++count;
  }
  return count;
}

void* load_plugin() {
  if (is_thread_sanitized()) skip("the sanitizer holds signals back until the plugin returns");
  void* const plugin = dlopen(beside_program("libsampler_plugin.so"), RTLD_NOW);
  CHECK(plugin != nullptr);
  return dlsym(plugin, "sampler_plugin_spin");
}

void* function_at(void* pc) {
  Dl_info info{};
  return dladdr(pc, &info) != 0 ? info.dli_saddr : nullptr;
}

[[gnu::noinline]] void* call(void* function) {
  reinterpret_cast<void (*)()>(function)();
  no_tail_call();
  return __builtin_return_address(0);
}

// Without the plugin's rules, a walk cannot find the frame that called it.
void spin_until_traced_exactly(Sampler& sampler, void* spin) {
  for (bool is_exact = false; !is_exact;) {
    CHECK(cpu_time() < std::chrono::seconds(5));
    void* const callers_caller = call(spin);
    sampler.drain([&](const Sample& sample) {
      is_exact |= sample.stop == Stop::root && sample.depth > 2 &&
                  function_at(sample.pcs[0]) == spin && sample.pcs[2] == callers_caller;
    });
  }
}

SCENARIO_ONCE(libraries_are_followed_without_a_watcher) {
  Sampler sampler;
  CHECK(!sampler.start_unwatched(options_for(SampleSource::perf)));
  spin_until_traced_exactly(sampler, load_plugin());
}

SCENARIO_ONCE(an_unwatched_sampler_adds_no_thread) {
  const int threads = count_entries("/proc/self/task");
  Sampler sampler;
  CHECK(sampler.watch() == std::errc::operation_not_permitted);
  CHECK(!sampler.start_unwatched(options_for(SampleSource::perf)));
  CHECK(sampler.start({}) == std::errc::operation_in_progress);
  burn_for_samples(sampler, 3);
  CHECK_THAT(count_entries("/proc/self/task"), ==, threads);
  CHECK(!sampler.watch() && !sampler.watch());
  CHECK_THAT(count_watchers(), ==, 1);
  sampler.stop();
  CHECK(sampler.watch() == std::errc::operation_not_permitted);
  sleep_until([] { return count_watchers() == 0; });
}

SCENARIO_ONCE(a_late_watcher_finds_what_came_before_it) {
  Sampler sampler;
  CHECK(!sampler.start_unwatched(options_for(SampleSource::perf)));
  void* const spin = load_plugin();
  sampler.remove_this_thread();
  std::thread([&] {
    burn(milliseconds(30));
    CHECK(drain_by_thread(sampler).count(gettid()) == 0);
    CHECK(!sampler.watch());
    spin_until_traced_exactly(sampler, spin);
  }).join();
}

SCENARIO_ONCE(sampling_goes_on_if_the_watcher_is_refused) {
  skip_if_sanitized("the sanitizer needs threads of its own");
  refuse_system_call(SYS_clone3, ENOSYS);
  refuse_system_call(SYS_clone, EAGAIN);
  Sampler sampler;
  CHECK(sampler.start({}) == std::errc::resource_unavailable_try_again);
  CHECK(!sampler.start_unwatched(options_for(SampleSource::perf)));
  CHECK(sampler.watch() == std::errc::resource_unavailable_try_again);
  burn_for_samples(sampler, 3);
}

SCENARIO_ONCE(watch_may_race_with_stop) {
  Sampler sampler;
  for (int round = 0; round < 200; ++round) {
    CHECK(!sampler.start_unwatched([] {
      SamplerOptions options = options_for(SampleSource::perf);
      options.use_tables = false;
      return options;
    }()));
    std::thread watching([&] {
      while (!sampler.watch()) continue;
    });
    if (round % 2 == 0) std::this_thread::yield();
    sampler.stop();
    watching.join();
  }
  sleep_until([] { return count_watchers() == 0; });
}

SCENARIO_ONCE(no_watcher_starts_while_stop_waits_for_a_handler) {
  enum class Stage { starting, ready, in_handler, checked };
  static std::atomic<Stage> stage{Stage::starting};  // It carries only its own value.
  SamplerOptions options = options_for(SampleSource::perf);
  options.all_threads = false;
  options.on_sample = [](void*, const Sample&) {
    Stage ready = Stage::ready;
    if (!stage.compare_exchange_strong(ready, Stage::in_handler)) return;
    while (stage != Stage::checked) continue;
  };
  Sampler sampler;
  CHECK(!sampler.start_unwatched(options) && !sampler.add_this_thread());
  std::thread checking([&] {
    sleep_until([] { return stage == Stage::in_handler; });
    std::thread stopping([&] { sampler.stop(); });
    sleep_until([&] { return sampler.add_this_thread() == std::errc::operation_not_permitted; });
    CHECK(sampler.watch() == std::errc::operation_not_permitted);
    stage = Stage::checked;
    stopping.join();
  });
  stage = Stage::ready;
  while (stage != Stage::checked) burn(milliseconds(1));
  checking.join();
}

}  // namespace
}  // namespace sigwalk::test
