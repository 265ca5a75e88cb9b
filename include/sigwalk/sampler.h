// Interrupts each thread after every period of its own CPU time, and has it take
// its own stack trace. Needs the compiled library.
//
//   sigwalk::Sampler sampler;
//   if (std::error_code error = sampler.start({})) return error;
//   run_workload();
//   sampler.stop();
//   sampler.drain([&](const sigwalk::Sample& sample) { profile[sample.pcs[0]] += sample.weight; });
//
// Any thread may call any function at any time, but none is for signal handlers.

#ifndef SIGWALK_SAMPLER_H_
#define SIGWALK_SAMPLER_H_

#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <system_error>

#include "sigwalk/collector.h"
#include "sigwalk/internal/bridge/bridge.h"
#include "sigwalk/internal/config.h"
#include "sigwalk/types.h"

namespace sigwalk {

enum class SampleSource {
  perf,        // A perf event for each thread. Where the task clock is refused, cpu_timer.
  cpu_timer,   // A timer on each thread's CPU clock. It fires only on the kernel's ticks.
  wall_clock,  // It samples sleeping threads too, and so interrupts their system calls.
  handshake,   // Only when your own thread calls Sampler::sample_threads().
};

// As in perf_event_attr. The default is the task clock; {0, 0, n} is every n cycles.
struct PerfEvent {
  std::uint32_t type = 1;
  std::uint64_t config = 1;
  std::uint64_t period = 0;  // In events. 0 takes SamplerOptions::period's nanoseconds.
};

// The pointers are good until the function that was handed the sample returns.
struct Sample {
  pid_t tid;
  // The thread's CPU time since its last sample; real time under wall_clock.
  std::chrono::nanoseconds weight;
  void* const* pcs;  // pcs[0] is the interrupted instruction. Every sample has it.
  std::size_t depth;
  Stop stop;
  const std::uintptr_t* runtime_frames;  // From Runtime::add_frames.
  std::size_t runtime_depth;
  bool in_collector;  // The runtime's frames were left alone: charge the collector.
  std::chrono::steady_clock::time_point time{};  // When it was taken, by CLOCK_MONOTONIC.
};

struct SamplerOptions {
  std::chrono::nanoseconds period = std::chrono::milliseconds(1);  // 50 microseconds to an hour.
  SampleSource source = SampleSource::perf;
  PerfEvent event;
  // SIGURG is ignored by default, so one that is still pending after exec kills nothing.
  int signal = SIGURG;
  bool all_threads = true;  // If false, only those that call add_this_thread().
  bool use_tables = true;   // If false, frame pointers alone.
  Foreign foreign = Foreign::copy;
  std::size_t max_depth = 256;  // Of each of the two traces; at most 65,535.
  std::size_t buffer_bytes = std::size_t{8} << 20;
  Runtime runtime;
  // If set, it gets each sample in place of the buffer. It runs in the handler, so it
  // must be async-signal-safe, and on many threads at once.
  void (*on_sample)(void* data, const Sample& sample) = nullptr;
  void* on_sample_data = nullptr;
  HandlerStack handler_stack = HandlerStack::automatic;
  // A seccomp filter may kill the process for opening a perf event, so under any filter a timer
  // stands in for the task clock. Set this if you know that yours allows the call, or fails it.
  bool perf_under_seccomp = false;
};

// Totals for the life of the Sampler.
struct SamplerStats {
  std::uint64_t samples = 0;  // Not counting those that were dropped.
  std::uint64_t dropped = 0;  // For want of room in the buffer.
  std::chrono::nanoseconds dropped_weight{0};
  std::uint64_t threads = 0;           // That have been covered.
  std::uint64_t threads_on_timer = 0;  // Of those, the ones that were refused a perf event.
  std::uint64_t threads_missed = 0;    // That could be given no source at all.
  // Signals that gave no sample, for want of room on the thread's alternate stack.
  std::uint64_t short_of_stack = 0;
  bool signal_lost = false;  // The host took the signal, and none was sent while it kept it.
};

class Sampler {
 public:
  SIGWALK_INTERNAL_HIDDEN constexpr Sampler() noexcept = default;
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  SIGWALK_INTERNAL_EXPORT ~Sampler();

  // An error leaves it running or stopped, as it was. It starts one thread, the watcher, which
  // finds new threads. In the child of a fork a Sampler is stopped and empty.
  SIGWALK_INTERNAL_SIZED std::error_code start(const SamplerOptions& options) noexcept {
    return start_sized(options, sizeof options, internal::module_hooks(), /*is_watched=*/true);
  }

  // As start(), but with no watcher until watch(). A process that has only ever had one
  // thread pays less for system calls and locks.
  SIGWALK_INTERNAL_SIZED std::error_code start_unwatched(const SamplerOptions& options) noexcept {
    return start_sized(options, sizeof options, internal::module_hooks(), /*is_watched=*/false);
  }

  // Starts the watcher, unless there is one. After an error, sampling goes on without.
  SIGWALK_INTERNAL_EXPORT std::error_code watch() noexcept;

  // Waits for every call of on_sample and of the Runtime to end, however long that takes, so do
  // not hold a lock that they want. Then it gives the signal back. The samples stay until drained.
  SIGWALK_INTERNAL_EXPORT void stop() noexcept;

  // Hands the stored samples to consume(const Sample&), in order for each thread,
  // and returns how many.
  template <class Consume>
  std::size_t drain(Consume&& consume) {
    const auto call = [&](const Sample& sample) { consume(sample); };
    return drain_erased(call);
  }

  // Covers the calling thread from now on, and unblocks the signal in it. With
  // all_threads that saves it the wait to be found.
  SIGWALK_INTERNAL_EXPORT std::error_code add_this_thread() noexcept;

  // Leaves the calling thread out until it is added again.
  SIGWALK_INTERNAL_EXPORT void remove_this_thread() noexcept;

  // With SampleSource::handshake: pauses in turn each other thread that has used a
  // period of CPU time, and reads both its stacks on the calling thread.
  SIGWALK_INTERNAL_EXPORT std::error_code sample_threads() noexcept;

  // What the last start() settled on.
  [[nodiscard]] SIGWALK_INTERNAL_EXPORT SampleSource source() const noexcept;

  [[nodiscard]] SIGWALK_INTERNAL_SIZED SamplerStats stats() const noexcept {
    SIGWALK_INTERNAL_REQUIRE_ABI();
    SamplerStats stats{};
    read_stats(stats, sizeof stats);
    return stats;
  }

 private:
  SIGWALK_INTERNAL_EXPORT std::error_code start_sized(const SamplerOptions& given, std::size_t size,
                                                      const internal::ModuleHooks& hooks,
                                                      bool is_watched,
                                                      internal::SharedLayout layout = {}) noexcept;
  SIGWALK_INTERNAL_EXPORT void read_stats(SamplerStats& stats, std::size_t size) const noexcept;
  SIGWALK_INTERNAL_EXPORT std::size_t drain_erased(internal::Callback<void(const Sample&)> consume);

  // Set by the first start(), which releases it to other threads.
  std::atomic<void*> state_{nullptr};
};

}  // namespace sigwalk

#endif  // SIGWALK_SAMPLER_H_
