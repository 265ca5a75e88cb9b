// A Sampler from one start() to its stop().

#ifndef SIGWALK_LIB_SAMPLER_RUN_H_
#define SIGWALK_LIB_SAMPLER_RUN_H_

#include <pthread.h>
#include <sys/types.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <system_error>
#include <vector>

#include "lib/handshake/channel.h"
#include "lib/sampler/counters.h"
#include "lib/sampler/covered_threads.h"
#include "lib/sampler/sample_ring.h"
#include "lib/signals/signal_claims.h"
#include "lib/signals/thread_list.h"
#include "lib/signals/waiting.h"
#include "sigwalk/sampler.h"
#include "sigwalk/unwind_tables.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

class Run final : public SignalClient, public std::enable_shared_from_this<Run> {
 public:
  // `tables` may be null, or what a run that is over has loaded already.
  Run(const SamplerOptions& options, ModuleHooks hooks, std::shared_ptr<UnwindTables> tables);

  [[nodiscard]] std::shared_ptr<UnwindTables> tables() const { return tables_; }

  // Without the library's mutex.
  std::error_code load_tables();

  // With it. Call finish() afterwards, whether this succeeds or not. `ring` is null
  // if samples go to on_sample.
  std::error_code begin(std::shared_ptr<SampleRing> ring, std::shared_ptr<Counters> counters);
  std::error_code start_watcher();
  std::error_code add_this_thread();
  void remove_this_thread();
  [[nodiscard]] SampleSource source() const { return threads_->source(); }
  void abandon_in_child() noexcept;

  // Without it.
  std::error_code sample_threads();
  void finish() noexcept;  // Every caller returns only once the run is over.

 private:
  void on_signal(const siginfo_t& info, ucontext_t& context) noexcept override;
  bool survives_fork() noexcept override;

  Sample native_sample(pid_t tid, const ucontext_t& context,
                       std::vector<void*>& pcs) const noexcept;
  void add_runtime_frames(Sample& sample, std::vector<std::uintptr_t>& frames) const noexcept;
  void deliver(const Sample& sample) const noexcept;
  void settle_removed_threads() noexcept;
  std::optional<nanoseconds> take_weight(pid_t tid, bool only_look);

  void wait_and_refresh();
  void watch();
  std::error_code look_for_threads(CoveredThreads::Since since);

  const SamplerOptions options_;
  const ModuleHooks hooks_;
  const std::shared_ptr<UnwindTables> tables_;
  std::shared_ptr<SampleRing> ring_;
  std::shared_ptr<Counters> counters_;
  Channel channel_;
  std::mutex one_profiler_;
  std::mutex one_finish_;  // Taken before the library's mutex.

  // Guarded by the library's mutex.
  std::optional<CoveredThreads> threads_;
  ThreadList thread_list_;
  std::vector<pid_t> listed_;
  bool has_claim_ = false;
  std::optional<pthread_t> watcher_;

  // Set under the library's mutex. The watcher also polls it; it publishes nothing.
  std::atomic<bool> is_finished_{false};
  // Lets handlers wake the watcher early, but only once a round if that finds no new
  // library. It publishes nothing; the bell orders it against the watcher's sleep.
  enum class Refresh { allowed, wanted, in_vain };
  std::atomic<Refresh> early_refresh_{Refresh::allowed};
  Bell watcher_bell_;
  std::shared_ptr<Run> kept_for_good_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_SAMPLER_RUN_H_
