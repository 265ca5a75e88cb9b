// A handshake's round trip: signal a running thread, hear that its handler waits,
// release it, and see it run again. The two prototypes differ only in their Gate.

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <stdexcept>
#include <thread>

#include <sigwalk/collector.h>
#include <sigwalk/handshake.h>

#include "bench/harness/case.h"
#include "bench/harness/rounds.h"

namespace sigwalk::bench {
namespace {

constexpr int kSignal = SIGUSR2;
constexpr int kDeadlineSeconds = 10;

class PipeGate {
 public:
  PipeGate() {
    if (pipe(ends_) != 0) throw Unavailable("no descriptors");
  }
  PipeGate(const PipeGate&) = delete;
  PipeGate& operator=(const PipeGate&) = delete;
  ~PipeGate() {
    for (const int end : ends_) close(end);
  }

  bool open() { return write(ends_[1], "", 1) == 1; }

  // read() alone has no deadline.
  bool pass() {
    pollfd readable{ends_[0], POLLIN, 0};
    char byte = 0;
    return poll(&readable, 1, kDeadlineSeconds * 1000) == 1 && read(ends_[0], &byte, 1) == 1;
  }

 private:
  int ends_[2] = {};
};

class FutexGate {
 public:
  bool open() {
    is_open_.store(1);
    return syscall(SYS_futex, &is_open_, FUTEX_WAKE_PRIVATE, 1) >= 0;
  }

  bool pass() {
    const timespec deadline{kDeadlineSeconds, 0};
    while (is_open_.exchange(0) == 0) {
      const long result = syscall(SYS_futex, &is_open_, FUTEX_WAIT_PRIVATE, 0, &deadline);
      if (result != 0 && errno == ETIMEDOUT) return false;
    }
    return true;
  }

 private:
  std::atomic<std::uint32_t> is_open_{0};  // Releases the opener's writes to the passer.
};

class SpinningThread {
 public:
  SpinningThread() { wait_until_running(); }
  SpinningThread(const SpinningThread&) = delete;
  SpinningThread& operator=(const SpinningThread&) = delete;
  ~SpinningThread() {
    is_done_ = true;
    thread_.join();
  }

  [[nodiscard]] pid_t tid() const { return tid_; }

  void wait_until_running() {
    has_run_ = false;
    while (!has_run_) std::this_thread::yield();
  }

 private:
  void spin() {
    tid_ = gettid();
    while (!is_done_) {
      if (!has_run_) has_run_ = true;
    }
  }

  pid_t tid_ = 0;
  std::atomic<bool> has_run_{false};  // Releases tid_ to the measuring thread.
  std::atomic<bool> is_done_{false};  // Orders nothing else.
  std::thread thread_{[this] { spin(); }};
};

template <class RoundTrip>
Measurement measure_round_trips(RoundTrip round_trip) {
  SpinningThread target;
  return measure_calls([&] {
    if (!round_trip(target.tid())) throw std::runtime_error("the target was not held");
    target.wait_until_running();
  });
}

template <class Gate>
Measurement measure_prototype() {
  static Gate answered;
  static Gate released;
  const auto before = std::signal(kSignal, [](int) {
    if (answered.open()) released.pass();
  });
  Measurement measurement = measure_round_trips([](pid_t tid) {
    return tgkill(getpid(), tid, kSignal) == 0 && answered.pass() && released.open();
  });
  std::signal(kSignal, before);
  return measurement;
}

Measurement measure_shipped() {
  HandshakeOptions options;
  options.signal = kSignal;
  options.answer_timeout = options.pause_timeout = std::chrono::seconds(kDeadlineSeconds);
  Handshake handshake;
  if (const std::error_code error = handshake.start(options)) throw std::system_error(error);
  return measure_round_trips(
      [&](pid_t tid) { return handshake.pause(tid, [](const ucontext_t&) {}) == Pause::held; });
}

const Cases handshake_cases([] {
  add_case("handshake/pipe", measure_prototype<PipeGate>);
  add_case("handshake/futex", measure_prototype<FutexGate>);
  add_case("handshake/shipped", measure_shipped);
  add_case("handshake/empty_scope", [] { return measure_calls([] { const DeferSamples scope; }); });
});

}  // namespace
}  // namespace sigwalk::bench
