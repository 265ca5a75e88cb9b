#include "lib/process/life_cycle.h"

#include <utility>

#include "lib/errors.h"
#include "lib/process/cancellation.h"

namespace sigwalk::internal {
namespace {

// Changed under the state lock. Storing it releases a new one to the child of a fork.
std::atomic<LifeCycle*> all_life_cycles{nullptr};

// Leaves `pointer` empty without looking at it, and so never frees what it held.
template <class T>
void abandon(std::shared_ptr<T>& pointer) {
  new (&pointer) std::shared_ptr<T>;
}

}  // namespace

LifeCycle* LifeCycle::take_unused() {
  LifeCycle* cycle = all_life_cycles;
  while (cycle != nullptr && cycle->is_in_use_) cycle = cycle->next_;
  if (cycle == nullptr) {
    cycle = new LifeCycle;
    cycle->next_ = all_life_cycles;
    all_life_cycles = cycle;
  }
  cycle->is_in_use_ = true;
  return cycle;
}

std::error_code LifeCycle::start(Handle& handle, const std::shared_ptr<Run>& run) {
  prepare_without_cancellation();
  auto lock = lock_state();
  if (handle == nullptr) handle = take_unused();
  LifeCycle& cycle = *of(handle);
  if (cycle.run_ != nullptr) return make_error(Error::already_started);
  cycle.owner_ = run;
  cycle.run_ = run.get();
  cycle.is_open_ = true;
  std::error_code error = claim_signal(run->signal_use, cycle);
  if (!error) error = attempt([&] { return run->begin(cycle.results_); });
  if (error) cycle.finish(run, std::move(lock));
  return error;
}

void LifeCycle::stop(const Handle& handle) noexcept {
  LifeCycle* const cycle = of(handle);
  if (cycle == nullptr) return;
  const Uncancellable uncancellable;
  auto lock = lock_state();
  // This copy outlasts the lock, because freeing a run's tables takes an earlier one.
  if (const std::shared_ptr<Run> run = cycle->owner_) cycle->finish(run, std::move(lock));
}

// Every caller takes every step, so that each returns only once the run is over.
void LifeCycle::finish(const std::shared_ptr<Run>& run, std::unique_lock<Lock> lock) noexcept {
  if (is_open_.exchange(false)) run->silence();
  lock.unlock();
  // The caller is itself inside if a handler of the host's interrupted ours and called exit().
  // It cannot wait for itself, and might return to the run.
  if (gate_.remove_this_thread()) {
    std::shared_ptr<Run> kept = run;
    abandon(kept);
  }
  run->wait_for_threads();
  gate_.wait_until_empty([&] { return run_ != run.get(); });
  lock.lock();
  if (run_ == run.get()) {
    release_signal(run->signal_use, *this);
    run->end();
    run_ = nullptr;
    owner_ = nullptr;
  }
  lock.unlock();
}

void LifeCycle::destroy(Handle& handle) noexcept {
  stop(handle);
  auto* const cycle = static_cast<LifeCycle*>(handle.exchange(nullptr));
  if (cycle == nullptr) return;
  const auto lock = lock_state();
  cycle->results_ = nullptr;
  cycle->parents_run_ = nullptr;
  cycle->is_in_use_ = false;
}

void LifeCycle::take_over_all() noexcept {
  for (LifeCycle* cycle = all_life_cycles; cycle != nullptr; cycle = cycle->next_) {
    cycle->gate_.remove_other_threads();
    Run* const run = cycle->run_;
    if (run != nullptr && run->go_on_in_child() && cycle->is_open_) continue;
    cycle->is_open_ = false;
    cycle->run_ = nullptr;
    abandon(cycle->owner_);
    abandon(cycle->results_);
    if (run == nullptr) continue;
    release_signal(run->signal_use, *cycle);
    cycle->parents_run_ = run;
  }
}

std::shared_ptr<void> LifeCycle::results(const Handle& handle) {
  return of(handle) != nullptr ? of(handle)->results_ : nullptr;
}

const Run* LifeCycle::parents_run(const Handle& handle) {
  return of(handle) != nullptr ? of(handle)->parents_run_ : nullptr;
}

bool LifeCycle::deliver(const siginfo_t& info, ucontext_t& context) {
  bool has_served = false;
  Visit::make(gate_, context, [&](Visit& visit) {
    if (is_open_) has_served = run_.load()->on_signal(visit, info, context);
  });
  return has_served;
}

}  // namespace sigwalk::internal
