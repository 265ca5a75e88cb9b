#include "lib/sampler/covered_threads.h"

#include <algorithm>
#include <utility>

#include "lib/errors.h"
#include "lib/os/proc.h"

namespace sigwalk::internal {
namespace {

bool is_task_clock(const PerfEvent& event) {
  return event.type == PerfEvent().type && event.config == PerfEvent().config;
}

}  // namespace

std::error_code CoveredThreads::open_perf(PerfSource& perf, pid_t tid) const {
  // A filter may kill for the call, as systemd's do, and cannot be asked first. One may be
  // installed at any time. A timer can stand in for the task clock, so that is not worth the risk.
  if (is_task_clock(options_.event) && !options_.perf_under_seccomp && has_seccomp_filter()) {
    return std::make_error_code(std::errc::operation_not_permitted);
  }
  PerfEvent event = options_.event;
  if (event.period == 0) event.period = static_cast<std::uint64_t>(options_.period.count());
  return perf.open(event, tid, options_.signal);
}

std::error_code CoveredThreads::begin(Counters& counters) {
  counters_ = &counters;
  if (source_ != SampleSource::perf) return {};
  PerfSource trial;
  const std::error_code error = open_perf(trial, own_tid());
  trial.close();
  if (!error || !is_task_clock(options_.event)) return error;
  source_ = SampleSource::cpu_timer;
  return {};
}

ThreadSlot* CoveredThreads::slot_of(pid_t tid) const {
  const auto known = known_.find(tid);
  return known != known_.end() ? known->second : nullptr;
}

std::vector<pid_t> CoveredThreads::tids() const {
  std::vector<pid_t> covered;
  for (const auto& [tid, slot] : known_) {
    if (slot != nullptr) covered.push_back(tid);
  }
  return covered;
}

// It stays in free_ until it is in use, so that a failed allocation loses nothing.
ThreadSlot& CoveredThreads::free_slot() {
  if (free_.empty()) {
    if (free_.capacity() <= slots_.size()) free_.reserve(2 * slots_.size() + 1);
    unsettled_.reserve(free_.capacity());
    free_.push_back(&slots_.emplace_back());
    free_.back()->number = static_cast<int>(slots_.size() - 1);
  }
  ThreadSlot& slot = *free_.back();
  slot.pcs.resize(options_.max_depth);
  if (options_.runtime.add_frames != nullptr) slot.runtime_frames.resize(options_.max_depth);
  by_number_.set(slot.number, &slot);
  return slot;
}

// The task clock does not fire in the kernel, so a slower timer backs it up there.
std::error_code CoveredThreads::open_sources(ThreadSlot& slot, pid_t tid) {
  if (source_ == SampleSource::handshake) return {};
  if (source_ == SampleSource::perf) {
    const std::error_code error = attempt([&] {
      const std::error_code refusal = open_perf(slot.perf, tid);
      if (refusal || by_descriptor_.set(slot.perf.descriptor(), &slot)) return refusal;
      return std::make_error_code(std::errc::too_many_files_open);
    });
    if (error) slot.perf.close();
    if (!is_task_clock(options_.event)) return error;
  }
  const clockid_t clock = source_ == SampleSource::wall_clock ? CLOCK_MONOTONIC : cpu_clock_of(tid);
  const std::error_code error =
      take_room_for_timer(slots_.size() - free_.size())
          ? slot.timer.open(clock, tid, options_.signal, slot.number)
          : std::make_error_code(std::errc::resource_unavailable_try_again);
  return slot.perf.descriptor() >= 0 ? std::error_code() : error;
}

std::error_code CoveredThreads::add(pid_t tid, Since since) {
  ThreadSlot*& entry = known_[tid];
  if (entry != nullptr) return {};
  ThreadSlot& slot = free_slot();
  if (const std::error_code error = open_sources(slot, tid)) {
    if (thread_exists(tid)) ++counters_->threads_missed;
    return error;
  }
  free_.pop_back();
  entry = &slot;

  ++counters_->threads;
  if (options_.source == SampleSource::perf && slot.perf.descriptor() < 0)
    ++counters_->threads_on_timer;
  slot.sampled_until = source_ == SampleSource::wall_clock ? now()
                       : since == Since::now               ? read_clock(cpu_clock_of(tid))
                                                           : nanoseconds(0);
  slot.last_sample = {};
  slot.seen_until = {};
  slot.thread_pointer = 0;
  slot.descriptor = slot.perf.descriptor();
  slot.timer_id = slot.timer.id();
  slot.tid = tid;
  if (is_sending_) update_sources(slot);
  return {};
}

void CoveredThreads::update_sources(ThreadSlot& slot) const {
  const nanoseconds backup =
      4 * std::max<nanoseconds>(options_.period, std::chrono::milliseconds(1));
  const nanoseconds period = slot.descriptor >= 0 ? backup : options_.period;
  slot.perf.set_enabled(is_sending_);
  slot.timer.set_period(is_sending_ ? period : nanoseconds(0));
}

void CoveredThreads::set_sending(bool is_sending) {
  if (std::exchange(is_sending_, is_sending) == is_sending) return;
  for (const auto& [tid, slot] : known_) {
    if (slot != nullptr) update_sources(*slot);
  }
}

nanoseconds CoveredThreads::unsampled_time(const ThreadSlot& slot) const {
  const bool is_wall = source_ == SampleSource::wall_clock;
  return (is_wall ? now() : read_clock(cpu_clock_of(slot.tid))) - slot.sampled_until.load();
}

// The process's clock spares an idle one the reading of every thread's.
bool CoveredThreads::is_overdue() {
  const nanoseconds patience =
      8 * std::max<nanoseconds>(options_.period, std::chrono::milliseconds(4));
  const nanoseconds clock =
      source_ == SampleSource::wall_clock ? now() : read_clock(CLOCK_PROCESS_CPUTIME_ID);
  if (source_ == SampleSource::handshake || clock - overdue_checked_at_ < patience) return false;
  overdue_checked_at_ = clock;
  return std::any_of(known_.begin(), known_.end(), [&](const auto& known) {
    return known.second != nullptr && unsampled_time(*known.second) >= patience &&
           !thread_blocks(known.first, options_.signal).value_or(false);
  });
}

void CoveredThreads::release(ThreadSlot* slot) {
  if (slot == nullptr) return;
  slot->tid = 0;
  slot->perf.close();
  slot->timer.close();
  unsettled_.push_back(slot);
}

void CoveredThreads::leave_out(pid_t tid) { release(std::exchange(known_[tid], nullptr)); }

void CoveredThreads::remove_exited(const std::vector<pid_t>& listed) {
  for (auto known = known_.begin(); known != known_.end();) {
    if (std::binary_search(listed.begin(), listed.end(), known->first) ||
        thread_exists(known->first)) {
      ++known;
    } else {
      release(known->second);
      known = known_.erase(known);
    }
  }
}

void CoveredThreads::remove_all() {
  for (const auto& [tid, slot] : known_) release(slot);
  known_.clear();
}

void CoveredThreads::read_clocks() {
  if (!is_sending_ || (source_ != SampleSource::perf && source_ != SampleSource::cpu_timer)) return;
  for (const auto& [tid, slot] : known_) {
    if (slot == nullptr || slot->descriptor >= 0) continue;
    const nanoseconds clock = read_clock(cpu_clock_of(tid));
    if (clock <= slot->seen_until) continue;
    slot->seen_until = clock;
    slot->seen_at = steady_now();
  }
}

void CoveredThreads::settle_removed(Callback<void(const Sample&)> deliver) {
  for (ThreadSlot* const slot : unsettled_) {
    const nanoseconds weight = slot->seen_until - slot->sampled_until.load();
    Sample remainder = slot->last_sample;
    remainder.weight = weight;
    remainder.time = slot->seen_at;
    if (remainder.depth != 0 && weight >= options_.period) deliver(remainder);
    free_.push_back(slot);
  }
  unsettled_.clear();
}

// The directory is whole after every store, and the standard containers are not.
void CoveredThreads::close_in_child() {
  for (int number = 0; ThreadSlot* const slot = by_number_.find(number); ++number) {
    slot->perf.close_in_child();
  }
}

ThreadSlot* CoveredThreads::slot_for(const siginfo_t& info) const noexcept {
  const bool is_from_timer = info.si_code == SI_TIMER;
  if (!is_from_timer && info.si_code != POLL_IN) return nullptr;
  ThreadSlot* const slot =
      is_from_timer ? by_number_.find(info.si_value.sival_int) : by_descriptor_.find(info.si_fd);
  const pid_t tid = slot != nullptr ? slot->tid.load() : 0;
  if (tid == 0 ||
      (is_from_timer ? slot->timer_id != info.si_timerid : slot->descriptor != info.si_fd)) {
    return nullptr;
  }
  // A signal that was blocked for long may name what is another thread's by now.
  if (slot->thread_pointer != arch::thread_pointer()) {
    if (tid != os::thread_id()) return nullptr;
    slot->thread_pointer = arch::thread_pointer();
  }
  return slot;
}

}  // namespace sigwalk::internal
