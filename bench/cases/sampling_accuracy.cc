// How well each profiler's samples match the threads' own CPU clocks.

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <string>
#include <thread>
#include <vector>

#include "bench/harness/case.h"
#include "bench/harness/profilers.h"

namespace sigwalk::bench {
namespace {

using std::chrono::nanoseconds;

// The atomics only count. Each thread shares its own with its handler.
thread_local std::atomic<long> own_samples{0};
thread_local std::atomic<long> own_weight_ns{0};
std::atomic<long> on_wrong_thread{0};
std::atomic<pid_t> sleeping_thread{0};

void observe(pid_t tid, nanoseconds weight) {
  if (tid != gettid() || tid == sleeping_thread) ++on_wrong_thread;
  ++own_samples;
  own_weight_ns += weight.count();
}

double cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

void compute() {
  for (int i = 0; i < 400'000; ++i) asm volatile("");
}

void read_zeros() {
  static const int zeros = open("/dev/zero", O_RDONLY);
  thread_local std::vector<char> buffer(1 << 20);
  if (read(zeros, buffer.data(), buffer.size()) < 0) std::abort();
}

struct Account {
  double cpu_ns = 0;
  double samples = 0;
  double weight_ns = 0;
  pid_t tid = 0;
};

Account work_for(double milliseconds, void (*work)()) {
  while (cpu_ns() < milliseconds * 1e6) work();
  return {cpu_ns(), static_cast<double>(own_samples), static_cast<double>(own_weight_ns), gettid()};
}

Measurement summarize(const std::vector<Account>& accounts, int hertz) {
  Account total;
  double worst_error = 0;
  for (const Account& account : accounts) {
    total = {total.cpu_ns + account.cpu_ns, total.samples + account.samples,
             total.weight_ns + account.weight_ns};
    worst_error = std::max(worst_error, std::abs(account.weight_ns / account.cpu_ns - 1));
  }
  return {total.cpu_ns,
          {{"delivered", total.samples / (total.cpu_ns * 1e-9 * hertz)},
           {"accounted", total.weight_ns / total.cpu_ns},
           {"worst_error", worst_error},
           {"wrong_thread", static_cast<double>(on_wrong_thread)}},
          ""};
}

void charge_from_buffer(Sampler& sampler, std::vector<Account>& accounts) {
  sampler.stop();
  sampler.drain([&](const Sample& sample) {
    for (Account& account : accounts) {
      if (account.tid != sample.tid) continue;
      ++account.samples;
      account.weight_ns += static_cast<double>(sample.weight.count());
    }
  });
}

void give_up_root() {
  constexpr uid_t kNobody = 65534;
  if (geteuid() == 0 && setuid(kNobody) != 0) throw Unavailable("cannot give up root");
  prctl(PR_SET_DUMPABLE, 1);  // As for a program that its user started.
}

// The workers are born after the profiler starts, and never call it. The main thread
// sleeps throughout, so any sample of it is on the wrong thread.
Measurement measure_threads(const std::string& name, const std::string& work, int threads,
                            int hertz) {
  if (work == "unprivileged") give_up_root();
  Profiler profiler(name, hertz, work == "drained" ? nullptr : observe);
  // The rivals' errors are gross, and show in less time.
  const bool is_rival = profiler.signal() == SIGPROF;
  const double milliseconds = threads < 64 ? (threads == 1 ? 500 : 250) : (is_rival ? 50 : 250);
  std::vector<Account> accounts(static_cast<std::size_t>(threads));
  std::thread([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    sleeping_thread = getpid();
    std::vector<std::thread> workers;
    workers.reserve(accounts.size());
    for (Account& account : accounts) {
      workers.emplace_back(
          [&] { account = work_for(milliseconds, work == "system_calls" ? read_zeros : compute); });
    }
    for (std::thread& worker : workers) worker.join();
    sleeping_thread = 0;
  }).join();
  if (work == "drained") charge_from_buffer(profiler.sampler(), accounts);
  return summarize(accounts, hertz);
}

// One thread after another, each of which lives for `periods` periods of 1 ms.
Measurement measure_short_lives(const std::string& name, bool opts_in, int periods) {
  Profiler profiler(name, 1000, observe);
  std::vector<Account> accounts(static_cast<std::size_t>(400 / periods));
  for (Account& account : accounts) {
    std::thread([&] {
      if (opts_in && profiler.sampler().add_this_thread()) std::abort();
      account = work_for(periods, compute);
    }).join();
  }
  return summarize(accounts, 1000);
}

void add_threads_case(const std::string& name, const std::string& work, int threads, int hertz) {
  const bool is_quick = name == "perf" && work == "computing" && threads == 8;
  add_isolated_case(std::string("sampling/") + (is_quick ? "quick" : "full") + "/threads/" + work +
                        "/" + std::to_string(threads) + "/" + std::to_string(hertz) + "/" + name,
                    [=] { return measure_threads(name, work, threads, hertz); });
}

void add_short_lives_case(const std::string& name, bool opts_in, int periods) {
  add_isolated_case("sampling/full/short_lives/" + name + (opts_in ? "/added/" : "/found/") +
                        std::to_string(periods),
                    [=] { return measure_short_lives(name, opts_in, periods); });
}

const Cases sampling_accuracy_cases([] {
  for (const char* name : {"perf", "cpu_timer", "setitimer", "gperftools"}) {
    for (const int threads : {1, 8, 64}) {
      for (const int hertz : {1000, 10000}) add_threads_case(name, "computing", threads, hertz);
    }
  }
  for (const int threads : {1, 8, 64}) {
    for (const int hertz : {1000, 10000}) add_threads_case("cpu_timer", "drained", threads, hertz);
  }
  for (const char* name : {"perf", "cpu_timer"}) {
    for (const char* work : {"unprivileged", "system_calls"}) add_threads_case(name, work, 1, 1000);
    for (const int periods : {3, 20}) {
      for (const bool opts_in : {false, true}) add_short_lives_case(name, opts_in, periods);
    }
  }
});

}  // namespace
}  // namespace sigwalk::bench
