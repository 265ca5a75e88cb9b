// A Sampler from one start() to its stop(). sampler_run.cc begins and ends it, watcher.cc keeps
// it up with the host, and take_sample.cc takes the samples.

#ifndef SIGWALK_LIB_SAMPLER_SAMPLER_RUN_H_
#define SIGWALK_LIB_SAMPLER_SAMPLER_RUN_H_

#include <pthread.h>

#include <atomic>
#include <memory>
#include <optional>
#include <system_error>
#include <vector>

#include "lib/handshake/channel.h"
#include "lib/os/proc.h"
#include "lib/process/life_cycle.h"
#include "lib/sampler/covered_threads.h"
#include "lib/sampler/sample_ring.h"
#include "sigwalk/sampler.h"

namespace sigwalk::internal {

// What outlasts a run. The state lock guards the last two.
struct SamplerResults {
  Counters counters;
  std::shared_ptr<SampleRing> ring;
  SampleSource source = SampleSource::perf;
};

class SamplerRun final : public Run {
 public:
  // options.handler_stack is as choose_stack() gives it.
  SamplerRun(SignalUse use, const SamplerOptions& options, const ModuleHooks& hooks,
             bool is_watched);

  // Without the state lock.
  std::error_code sample_threads();

  // With it.
  std::error_code start_watcher();
  std::error_code add_this_thread();
  std::error_code remove_this_thread();

 private:
  std::error_code begin(std::shared_ptr<void>& results) override;
  bool on_signal(Visit& visit, const siginfo_t& info, ucontext_t& context) override;
  void silence() noexcept override;
  void wait_for_threads() noexcept override;
  void end() noexcept override { settle_removed_threads(); }
  bool go_on_in_child() noexcept override;

  void sample_this_thread(Visit& visit, ThreadSlot& slot, const ucontext_t& context,
                          nanoseconds clock);
  Sample native_sample(pid_t tid, const ucontext_t& context, std::vector<void*>& pcs) const;
  void add_runtime_frames(Sample& sample, std::vector<std::uintptr_t>& frames) const;
  void hand_to_user(const Sample& sample) const;
  void store(const Sample& sample) const noexcept;
  void settle_removed_threads() noexcept;
  [[nodiscard]] nanoseconds pending_weight(pid_t tid) const;
  nanoseconds take_weight(pid_t tid);
  bool check_signal();

  void watch();
  std::error_code look_for_threads(CoveredThreads::Since since);

  const SamplerOptions options_;
  const ModuleHooks hooks_;
  const bool is_watched_from_start_;
  Channel channel_;
  Lock profilers_turn_;

  // Set before any signal is sent.
  std::shared_ptr<SamplerResults> results_;
  std::shared_ptr<SampleRing> ring_;

  // Guarded by the state lock.
  CoveredThreads threads_;
  ThreadList thread_list_;
  std::vector<pid_t> listed_;
  std::optional<pthread_t> watcher_;

  // It publishes nothing, and watcher_bell_ orders it against the watcher's sleep.
  std::atomic<bool> is_silent_{false};
  Bell watcher_bell_;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SAMPLER_SAMPLER_RUN_H_
