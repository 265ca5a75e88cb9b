// How a run takes its samples: in the thread's own handler, or by handshake.

#include <algorithm>

#include "lib/errors.h"
#include "lib/process/cancellation.h"
#include "lib/sampler/sampler_run.h"
#include "lib/unwind_tables/empty_tables.h"
#include "sigwalk/internal/arch/dwarf.h"

namespace sigwalk::internal {

Sample SamplerRun::native_sample(pid_t tid, const ucontext_t& context,
                                 std::vector<void*>& pcs) const {
  const auto time = steady_now();
  const Trace trace = hooks_.unwind(options_.use_tables ? &empty_tables() : nullptr, context,
                                    pcs.data(), pcs.size(), options_.foreign);
  return {tid, {}, pcs.data(), trace.depth, trace.stop, nullptr, 0, false, time};
}

void SamplerRun::add_runtime_frames(Sample& sample, std::vector<std::uintptr_t>& frames) const {
  const Runtime& runtime = options_.runtime;
  const std::size_t depth =
      runtime.add_frames(runtime.data, sample.tid, frames.data(), frames.size());
  sample.runtime_frames = frames.data();
  sample.runtime_depth = std::min(depth, frames.size());
}

void SamplerRun::hand_to_user(const Sample& sample) const {
  options_.on_sample(options_.on_sample_data, sample);
  ++results_->counters.samples;
}

void SamplerRun::store(const Sample& sample) const noexcept {
  Counters& counters = results_->counters;
  if (ring_->push(sample)) {
    ++counters.samples;
  } else {
    ++counters.dropped;
    counters.dropped_nanoseconds += sample.weight.count();
  }
}

bool SamplerRun::on_signal(Visit& visit, const siginfo_t& info, ucontext_t& context) {
  if (options_.source == SampleSource::handshake) return channel_.answer(visit, context);
  ThreadSlot* const slot = threads_.slot_for(info);
  if (slot == nullptr || hooks_.defer_signal(info, context)) return false;

  // Signals merge, overrun and skip the kernel's time. The thread's clock does not.
  const bool is_wall = options_.source == SampleSource::wall_clock;
  const nanoseconds clock = read_clock(is_wall ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID);
  const bool is_needless_backup = info.si_code == SI_TIMER && slot->descriptor >= 0 &&
                                  clock - slot->sampled_until.load() < 2 * options_.period;
  // A walk that has to guess may take longer than the period, and then the thread would never run
  // again. So it gets as long as the last walk took. The time goes to its next sample.
  const bool is_resting = arch::ticks() - slot->walk_ended < slot->rest;
  if (!is_needless_backup && !is_resting) sample_this_thread(visit, *slot, context, clock);
  return false;
}

void SamplerRun::sample_this_thread(Visit& visit, ThreadSlot& slot, const ucontext_t& context,
                                    nanoseconds clock) {
  const pid_t tid = slot.tid;
  if (tid == 0) return;
  visit.identify(tid);
  const Runtime& runtime = options_.runtime;
  const bool in_collector = is_given(runtime) && collector_is_busy(runtime, context);
  const bool adds_frames = runtime.add_frames != nullptr && !in_collector;
  const auto take = [&] {
    slot.last_sample.depth = 0;  // Its frames are overwritten, and a callback may not return.
    const std::uint64_t start = arch::ticks();
    Sample sample = native_sample(tid, context, slot.pcs);
    slot.walk_ended = arch::ticks();
    // The limit is for a walk that only seemed long, since the thread was not running.
    slot.rest = lesser(slot.walk_ended - start, 20 * arch::ticks_in_a_moment());
    sample.weight = clock - slot.sampled_until.load();
    sample.in_collector = in_collector;
    const auto add_frames = [&] { add_runtime_frames(sample, slot.runtime_frames); };
    if (adds_frames)
      without_cancellation([&] { visit.with_signals_let_in(options_.signal, add_frames); });
    if (options_.on_sample == nullptr) {
      store(sample);
    } else {
      without_cancellation([&] { hand_to_user(sample); });
    }
    slot.last_sample = sample;
    slot.sampled_until.store(clock, std::memory_order_release);
  };
  // A collector may stop the thread in add_frames, and knows nothing of the spare stack.
  if (adds_frames) {
    take();
  } else if (!visit.with_room(slot.spare_stack, take)) {
    ++results_->counters.short_of_stack;
  }
}

// on_sample is promised the thread's own handler, so it gets no remainders.
void SamplerRun::settle_removed_threads() noexcept {
  threads_.settle_removed([&](const Sample& remainder) {
    if (options_.on_sample == nullptr) store(remainder);
  });
}

// The thread's CPU time since its last sample. Not positive if it is no longer covered.
nanoseconds SamplerRun::pending_weight(pid_t tid) const {
  const ThreadSlot* const slot = threads_.slot_of(tid);
  return slot != nullptr ? threads_.unsampled_time(*slot) : nanoseconds(0);
}

nanoseconds SamplerRun::take_weight(pid_t tid) {
  const auto lock = lock_state();
  const nanoseconds weight = pending_weight(tid);
  if (weight.count() > 0) {
    std::atomic<nanoseconds>& until = threads_.slot_of(tid)->sampled_until;
    until = until.load() + weight;
  }
  return weight;
}

std::error_code SamplerRun::sample_threads() {
  if (options_.source != SampleSource::handshake) return make_error(Error::bad_source);
  if (profilers_turn_.is_mine()) return {};
  const std::lock_guard only_profiler(profilers_turn_);
  std::vector<pid_t> due;
  auto lock = lock_state();
  if (!lock || !check_signal()) return {};
  for (const pid_t tid : threads_.tids()) {
    if (tid != own_tid() && pending_weight(tid) >= options_.period) due.push_back(tid);
  }
  lock.unlock();
  std::vector<void*> pcs(options_.max_depth);
  std::vector<std::uintptr_t> frames(options_.max_depth);

  for (const pid_t tid : due) {
    Sample sample{};
    const auto read = [&](const ucontext_t& context) {
      sample = native_sample(tid, context, pcs);
      if (options_.runtime.add_frames != nullptr) add_runtime_frames(sample, frames);
    };
    const auto [pause, pc] = channel_.pause(tid, Channel::Reading::managed_memory, read);
    // A thread in the collector cannot wait for a walk, so its trace is the one frame.
    if (pause == Pause::declined) {
      pcs[0] = pc;
      sample = {tid, {}, pcs.data(), 1, Stop::end_of_chain, nullptr, 0, true, steady_now()};
    } else if (pause != Pause::held) {
      continue;  // The time goes to the thread's next sample.
    }
    sample.weight = take_weight(tid);
    if (sample.weight.count() <= 0) continue;
    options_.on_sample == nullptr ? store(sample) : hand_to_user(sample);
  }
  return {};
}

}  // namespace sigwalk::internal
