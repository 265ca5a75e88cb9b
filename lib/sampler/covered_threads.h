// The threads that a run samples, each with its sources of signals.

#ifndef SIGWALK_LIB_SAMPLER_COVERED_THREADS_H_
#define SIGWALK_LIB_SAMPLER_COVERED_THREADS_H_

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <deque>
#include <map>
#include <system_error>
#include <vector>

#include "lib/sampler/counters.h"
#include "lib/sampler/directory.h"
#include "lib/sampler/signal_sources.h"
#include "lib/signals/waiting.h"
#include "sigwalk/sampler.h"

#pragma GCC visibility push(hidden)
namespace sigwalk::internal {

// Reused for later threads, and freed only with the run: a late signal may lead to it.
struct ThreadSlot {
  // 0 while the slot is free. Storing it releases the other fields to the thread's handler.
  std::atomic<pid_t> tid{0};
  // Set by the thread's handler once it has checked `tid`, which takes a system call.
  // Cleared before the slot is reused.
  std::atomic<Address> thread_pointer{0};
  // What genuine signals carry. Loaded by handlers on any thread; they order nothing.
  std::atomic<int> descriptor{-1};
  std::atomic<int> timer_id{-1};
  // The thread's clock at its last sample. The handler's store releases the arrays and last_sample.
  std::atomic<nanoseconds> sampled_until{nanoseconds(0)};

  std::vector<void*> pcs;
  std::vector<std::uintptr_t> runtime_frames;

  // Ticks can miss a thread for many periods in a row. To account for that at its
  // end, these are its last sample and its clock as the watcher last read it.
  Sample last_sample{};
  nanoseconds seen_until{0};

  int number = 0;
  PerfSource perf;
  TimerSource timer;
};

// Hold the library's mutex for all but slot_for().
class CoveredThreads {
 public:
  enum class Since { now, birth };

  CoveredThreads(const SamplerOptions& options, Counters& counters)
      : options_(options), source_(options.source), counters_(counters) {}

  // Tries a perf event on the calling thread, and falls back if that is allowed.
  std::error_code settle_source();
  [[nodiscard]] SampleSource source() const { return source_; }

  [[nodiscard]] bool knows(pid_t tid) const { return known_.count(tid) != 0; }
  [[nodiscard]] ThreadSlot* slot_of(pid_t tid) const;
  [[nodiscard]] std::vector<pid_t> tids() const;

  std::error_code add(pid_t tid, Since since);
  void leave_out(pid_t tid);
  // Forgets the threads that are not in `listed` and have exited.
  void remove_exited(const std::vector<pid_t>& listed);
  void remove_all();

  // Reads the clocks of the threads that depend on a CPU timer alone.
  void read_clocks();
  // Calls deliver(sample) for each removed thread that ran on for a period or more
  // after its last sample. No handler may be running in those threads.
  template <class Deliver>
  void settle_removed(Deliver deliver) {
    for (ThreadSlot* const slot : unsettled_) {
      const nanoseconds weight = slot->seen_until - slot->sampled_until.load();
      Sample remainder = slot->last_sample;
      remainder.weight = weight;
      if (remainder.depth != 0 && remainder.weight >= options_.period) deliver(remainder);
      free_.push_back(slot);
    }
    unsettled_.clear();
  }
  void close_in_child();

  // The calling thread's slot, if its own source sent the signal. Async-signal-safe.
  [[nodiscard]] ThreadSlot* slot_for(const siginfo_t& info) const noexcept;

 private:
  ThreadSlot& free_slot();
  std::error_code open_perf(PerfSource& perf, pid_t tid) const;
  std::error_code open_sources(ThreadSlot& slot, pid_t tid);
  void release(ThreadSlot* slot);

  const SamplerOptions& options_;
  SampleSource source_;
  Counters& counters_;
  std::map<pid_t, ThreadSlot*> known_;  // Null for a thread that is left out.
  std::deque<ThreadSlot> slots_;
  // free_slot() keeps room in both for every slot.
  std::vector<ThreadSlot*> unsettled_;
  std::vector<ThreadSlot*> free_;
  Directory<ThreadSlot> by_number_;
  Directory<ThreadSlot> by_descriptor_;
};

}  // namespace sigwalk::internal
#pragma GCC visibility pop

#endif  // SIGWALK_LIB_SAMPLER_COVERED_THREADS_H_
