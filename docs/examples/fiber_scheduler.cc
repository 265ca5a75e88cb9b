// A round-robin scheduler whose fibers are sampled from a timer. Their stacks are
// registered, so a sample makes no system call.

#include <sys/time.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <deque>
#include <memory>
#include <utility>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <sigwalk/boost_context.h>
#include <sigwalk/sigwalk.h>

namespace context = boost::context;

constexpr int kFibers = 3;
constexpr int kSamplesEach = 5;

// The handler runs on the scheduler's thread. These carry their own values only.
std::atomic<int> running{-1};
std::atomic<int> samples[kFibers];
std::atomic<std::size_t> depths[kFibers];

void on_sample(int, siginfo_t*, void* interrupted) {
  const int fiber = running;
  if (fiber < 0) return;
  void* pcs[64];
  // Foreign::stop is not needed. It shows that only registered memory is read.
  const sigwalk::Options options{0, sigwalk::Foreign::stop};
  depths[fiber] = sigwalk::unwind(*static_cast<ucontext_t*>(interrupted), pcs, 64, options).depth;
  ++samples[fiber];
}

[[gnu::noinline]] void work_until_sampled(int fiber, int levels) {
  if (levels > 0) {
    work_until_sampled(fiber, levels - 1);
  } else {
    const int before = samples[fiber];
    running = fiber;
    while (samples[fiber] == before) continue;
  }
  running = -1;
}

class Scheduler {
 public:
  // `task` takes a function that yields.
  template <class Task>
  void spawn(Task task) {
    using Stack = sigwalk::RegisteredStack<context::protected_fixedsize_stack>;
    ready_.emplace_back(std::allocator_arg, Stack(), [task](context::fiber&& scheduler) {
      task([&] { scheduler = std::move(scheduler).resume(); });
      return std::move(scheduler);
    });
  }

  void run() {
    for (; !ready_.empty(); ready_.pop_front()) {
      if (auto unfinished = std::move(ready_.front()).resume()) {
        ready_.push_back(std::move(unfinished));
      }
    }
  }

 private:
  std::deque<context::fiber> ready_;
};

int main() {
  struct sigaction action {};
  action.sa_sigaction = on_sample;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  sigaction(SIGPROF, &action, nullptr);
  const itimerval period{{0, 1000}, {0, 1000}};
  setitimer(ITIMER_PROF, &period, nullptr);

  Scheduler scheduler;
  for (int fiber = 0; fiber < kFibers; ++fiber) {
    scheduler.spawn([fiber](auto yield) {
      for (int turn = 0; turn < kSamplesEach; ++turn) {
        work_until_sampled(fiber, 10 * (fiber + 1));
        yield();
      }
    });
  }
  scheduler.run();

  for (int fiber = 0; fiber < kFibers; ++fiber) {
    std::printf("fiber %d: %d samples, %zu frames deep\n", fiber, samples[fiber].load(),
                depths[fiber].load());
  }
  return depths[0] >= 10 && depths[0] < depths[1] && depths[1] < depths[2] ? 0 : 1;
}
