// Profiles two threads, and prints how much CPU time the samples charge to each.

#include <chrono>
#include <cstdio>
#include <ctime>
#include <map>
#include <thread>

#include <sigwalk/sampler.h>

namespace {

void work_for(long milliseconds) {
  for (timespec used{}; used.tv_sec * 1000 + used.tv_nsec / 1'000'000 < milliseconds;) {
    for (int i = 0; i < 100'000; ++i) asm volatile("");
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
}

}  // namespace

int main() {
  sigwalk::Sampler sampler;
  if (const std::error_code error = sampler.start({})) {
    std::fprintf(stderr, "cannot sample: %s\n", error.message().c_str());
    return 1;
  }
  std::thread worker(work_for, 120);
  work_for(60);
  worker.join();
  sampler.stop();

  std::map<pid_t, std::chrono::duration<double, std::milli>> profile;
  sampler.drain([&](const sigwalk::Sample& sample) { profile[sample.tid] += sample.weight; });
  for (const auto& [tid, time] : profile) std::printf("thread %d: %.0f ms\n", tid, time.count());
  return profile.empty() ? 1 : 0;
}
