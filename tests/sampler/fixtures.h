// Work to sample, and a tally of the samples. Work is measured in CPU time, so a
// busy machine only makes it slower.

#ifndef SIGWALK_TESTS_SAMPLER_FIXTURES_H_
#define SIGWALK_TESTS_SAMPLER_FIXTURES_H_

#include <dirent.h>
#include <sys/resource.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <ctime>
#include <map>
#include <thread>

#include <sigwalk/memory.h>
#include <sigwalk/sampler.h>

#include "tests/support/scenario.h"
#include "tests/support/seccomp.h"

namespace sigwalk::test {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;

constexpr SampleSource kCpuSources[] = {SampleSource::perf, SampleSource::cpu_timer};

inline nanoseconds cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

// Uninstrumented, so that it stays in user mode and out of the sanitizers' runtimes.
[[gnu::noinline]] __attribute__((no_sanitize("address", "thread", "undefined"))) inline void
spin_briefly() {
  for (int i = 0; i < 100'000; ++i) asm volatile("");
}

inline void burn(nanoseconds time) {
  for (const nanoseconds end = cpu_time() + time; cpu_time() < end;) spin_briefly();
}

// The scenario's deadline ends a wait that is in vain.
template <class Condition>
void sleep_until(Condition condition) {
  while (!condition()) std::this_thread::sleep_for(milliseconds(1));
}

// Works until the sampler has taken, or dropped, `count` more samples.
inline void burn_for_samples(const Sampler& sampler, std::uint64_t count) {
  const auto taken = [&] { return sampler.stats().samples + sampler.stats().dropped; };
  const nanoseconds limit = cpu_time() + std::chrono::seconds(5);
  for (const std::uint64_t goal = taken() + count; taken() < goal;) {
    CHECK(cpu_time() < limit);
    spin_briefly();
  }
}

inline SamplerOptions options_for(SampleSource source, nanoseconds period = milliseconds(1)) {
  SamplerOptions options;
  options.source = source;
  options.period = period;
  options.buffer_bytes = 1 << 20;
  return options;
}

inline void start_on_perf(Sampler& sampler,
                          const SamplerOptions& options = options_for(SampleSource::perf)) {
  CHECK(!sampler.start(options));
  if (sampler.source() != SampleSource::perf) skip("perf events are refused here");
}

struct Account {
  std::size_t samples = 0;
  nanoseconds weight{0};
};

inline std::map<pid_t, Account> drain_by_thread(Sampler& sampler) {
  std::map<pid_t, Account> accounts;
  sampler.drain([&](const Sample& sample) {
    ++accounts[sample.tid].samples;
    accounts[sample.tid].weight += sample.weight;
  });
  return accounts;
}

inline int count_entries(const char* path) {
  DIR* const directory = opendir(path);
  CHECK(directory != nullptr);
  int count = 0;
  while (const dirent* const entry = readdir(directory)) count += entry->d_name[0] != '.';
  closedir(directory);
  return count;
}

inline void set_limit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = value;
  CHECK(setrlimit(resource, &limit) == 0);
}

inline sighandler_t handler_of(int signal) {
  struct sigaction action {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

inline void mask_signal(int how, int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  CHECK(pthread_sigmask(how, &set, nullptr) == 0);
}

}  // namespace sigwalk::test

#endif  // SIGWALK_TESTS_SAMPLER_FIXTURES_H_
