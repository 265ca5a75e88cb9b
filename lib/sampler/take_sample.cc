// How a run takes its samples: in the thread's own handler, or by handshake.

#include <algorithm>

#include "lib/sampler/run.h"
#include "lib/signals/errors.h"

namespace sigwalk::internal {

Sample Run::native_sample(pid_t tid, const ucontext_t& context,
                          std::vector<void*>& pcs) const noexcept {
  const Trace trace = hooks_.unwind(options_.use_tables ? tables_.get() : nullptr, context,
                                    pcs.data(), pcs.size(), options_.foreign);
  return {tid, {}, pcs.data(), trace.depth, trace.stop, nullptr, 0, false};
}

void Run::add_runtime_frames(Sample& sample, std::vector<std::uintptr_t>& frames) const noexcept {
  const Runtime& runtime = options_.runtime;
  const std::size_t depth =
      runtime.add_frames(runtime.data, sample.tid, frames.data(), frames.size());
  sample.runtime_frames = frames.data();
  sample.runtime_depth = std::min(depth, frames.size());
}

void Run::deliver(const Sample& sample) const noexcept {
  if (options_.on_sample != nullptr) {
    options_.on_sample(options_.on_sample_data, sample);
  } else if (!ring_->push(sample)) {
    ++counters_->dropped;
    counters_->dropped_nanoseconds += sample.weight.count();
    return;
  }
  ++counters_->samples;
}

void Run::on_signal(const siginfo_t& info, ucontext_t& context) noexcept {
  if (options_.source == SampleSource::handshake) {
    channel_.answer(context);
    return;
  }
  ThreadSlot* const slot = threads_->slot_for(info);
  if (slot == nullptr || hooks_.defer_signal(info, context)) return;
  const pid_t tid = slot->tid;

  // Signals merge, overrun and skip the kernel's time. The thread's clock does not.
  const bool is_wall = options_.source == SampleSource::wall_clock;
  const nanoseconds time = read_clock(is_wall ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID);
  const nanoseconds weight = time - slot->sampled_until.load();
  const bool is_needless_backup =
      info.si_code == SI_TIMER && slot->descriptor >= 0 && weight < 2 * options_.period;
  if (is_needless_backup || tid == 0) return;

  Sample sample = native_sample(tid, context, slot->pcs);
  sample.weight = weight;
  const Runtime& runtime = options_.runtime;
  if (runtime.add_frames != nullptr || runtime.is_busy != nullptr) {
    sample.in_collector = collector_is_busy(runtime, context);
  }
  if (runtime.add_frames != nullptr && !sample.in_collector) {
    const InterruptedMask stoppable(context, options_.signal);
    add_runtime_frames(sample, slot->runtime_frames);
  }
  deliver(sample);
  slot->last_sample = sample;
  slot->sampled_until.store(time, std::memory_order_release);

  // The trace may have ended in a library that the tables lack.
  Refresh allowed = Refresh::allowed;
  if (options_.use_tables && sample.stop != Stop::root && sample.stop != Stop::buffer_full &&
      early_refresh_.compare_exchange_strong(allowed, Refresh::wanted)) {
    watcher_bell_.ring();
  }
}

// on_sample is promised the thread's own handler, so it gets no remainders.
void Run::settle_removed_threads() noexcept {
  threads_->settle_removed([&](const Sample& remainder) {
    if (options_.on_sample == nullptr) deliver(remainder);
  });
}

// The thread's CPU time since its last sample, if it is still covered.
std::optional<nanoseconds> Run::take_weight(pid_t tid, bool only_look) {
  const auto lock = lock_library();
  ThreadSlot* const slot = threads_->slot_of(tid);
  const nanoseconds time = read_clock(cpu_clock_of(tid));
  if (slot == nullptr || time < slot->sampled_until.load()) return std::nullopt;
  return time - (only_look ? slot->sampled_until.load() : slot->sampled_until.exchange(time));
}

std::error_code Run::sample_threads() {
  if (options_.source != SampleSource::handshake) return make_error(Error::bad_source);
  const std::lock_guard only_profiler(one_profiler_);
  auto lock = lock_library();
  const std::vector<pid_t> tids = threads_->tids();
  lock.unlock();
  std::vector<void*> pcs(options_.max_depth);
  std::vector<std::uintptr_t> frames(options_.max_depth);

  for (const pid_t tid : tids) {
    if (tid == os::thread_id() || take_weight(tid, true) < options_.period) continue;
    Sample sample{tid, {}, pcs.data(), 0, Stop::end_of_chain, nullptr, 0, true};
    const auto read = [&](const ucontext_t& context) {
      sample = native_sample(tid, context, pcs);
      if (options_.runtime.add_frames != nullptr) add_runtime_frames(sample, frames);
    };
    // After any other outcome, the time goes to the thread's next sample.
    const Pause pause =
        channel_.pause(tid, Channel::Reading::managed_memory, Callback<ucontext_t>(&read));
    if (pause != Pause::held && pause != Pause::declined) continue;
    if (const auto weight = take_weight(tid, false)) {
      sample.weight = *weight;
      deliver(sample);
    }
  }
  return {};
}

}  // namespace sigwalk::internal
