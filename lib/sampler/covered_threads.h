// The threads that a run samples, each with its sources of signals.

#ifndef SIGWALK_LIB_SAMPLER_COVERED_THREADS_H_
#define SIGWALK_LIB_SAMPLER_COVERED_THREADS_H_

#include <atomic>
#include <csignal>
#include <cstdint>
#include <deque>
#include <map>
#include <system_error>
#include <vector>

#include "lib/os/clock.h"
#include "lib/os/stacks.h"
#include "lib/sampler/counters.h"
#include "lib/sampler/directory.h"
#include "lib/sampler/signal_sources.h"
#include "sigwalk/sampler.h"

namespace sigwalk::internal {

inline pid_t own_tid() { return static_cast<pid_t>(os::thread_id()); }

// A late signal may lead to a slot, so slots are reused for later threads and freed with the run.
struct ThreadSlot {
  // 0 while the slot is free. Storing it releases the other fields to the thread's handler.
  std::atomic<pid_t> tid{0};
  // Checking `tid` takes a system call, so the thread's handler notes here that it has done so.
  // Cleared before the slot is reused.
  std::atomic<Address> thread_pointer{0};
  // What genuine signals carry. Loaded by handlers on any thread; they order nothing.
  std::atomic<int> descriptor{-1};
  std::atomic<int> timer_id{-1};
  // The thread's clock at its last sample. The handler's store releases the arrays and last_sample.
  std::atomic<nanoseconds> sampled_until{nanoseconds(0)};

  std::vector<void*> pcs;
  std::vector<std::uintptr_t> runtime_frames;
  SpareStack spare_stack;
  // In ticks: when the last walk ended, and how long the thread is to run before the next.
  std::uint64_t walk_ended = 0;
  std::uint64_t rest = 0;

  // Ticks can miss a thread for many periods in a row, and its clock is gone once it has exited.
  // To account for that time, these are its last sample, and its clock as last read, and when.
  Sample last_sample{};
  nanoseconds seen_until{0};
  std::chrono::steady_clock::time_point seen_at;

  int number = 0;
  PerfSource perf;
  TimerSource timer;
};

// Hold the state lock for all but slot_for().
class CoveredThreads {
 public:
  enum class Since { now, birth };

  explicit CoveredThreads(const SamplerOptions& options)
      : options_(options), source_(options.source) {}

  // Tries a perf event on the calling thread, and falls back if that is allowed.
  std::error_code begin(Counters& counters);
  [[nodiscard]] SampleSource source() const { return source_; }

  [[nodiscard]] bool knows(pid_t tid) const { return known_.count(tid) != 0; }
  [[nodiscard]] ThreadSlot* slot_of(pid_t tid) const;
  [[nodiscard]] std::vector<pid_t> tids() const;

  std::error_code add(pid_t tid, Since since);
  void leave_out(pid_t tid);
  // Forgets the threads that are not in `listed` and have exited.
  void remove_exited(const std::vector<pid_t>& listed);
  void remove_all();
  void close_in_child();

  [[nodiscard]] bool is_sending() const { return is_sending_; }
  void set_sending(bool is_sending);
  [[nodiscard]] nanoseconds unsampled_time(const ThreadSlot& slot) const;
  // Whether some thread should have had several signals since its last sample.
  bool is_overdue();

  // Reads the clocks of the threads that depend on a CPU timer alone.
  void read_clocks();
  // Delivers a remainder for each removed thread that ran on for a period or more after its
  // last sample. No handler may be running in those threads.
  void settle_removed(Callback<void(const Sample&)> deliver);

  // The calling thread's slot, if its own source sent the signal. Async-signal-safe.
  [[nodiscard]] ThreadSlot* slot_for(const siginfo_t& info) const noexcept;

 private:
  ThreadSlot& free_slot();
  std::error_code open_perf(PerfSource& perf, pid_t tid) const;
  std::error_code open_sources(ThreadSlot& slot, pid_t tid);
  void update_sources(ThreadSlot& slot) const;
  void release(ThreadSlot* slot);

  const SamplerOptions& options_;
  SampleSource source_;
  Counters* counters_ = nullptr;
  bool is_sending_ = true;
  nanoseconds overdue_checked_at_{0};
  std::map<pid_t, ThreadSlot*> known_;  // Null for a thread that is left out.
  std::deque<ThreadSlot> slots_;
  // Removing a thread must not fail, so free_slot() keeps room in both for every slot.
  std::vector<ThreadSlot*> unsettled_;
  std::vector<ThreadSlot*> free_;
  Directory<ThreadSlot> by_number_;
  Directory<ThreadSlot> by_descriptor_;
};

}  // namespace sigwalk::internal

#endif  // SIGWALK_LIB_SAMPLER_COVERED_THREADS_H_
