#include "lib/process/life_cycle.h"

#include <utility>

#include "lib/errors.h"
#include "lib/process/cancellation.h"

namespace sigwalk::internal {
namespace {

// Changed under the state lock. Storing it releases a new one to the child of a fork.
std::atomic<LifeCycle*> all_life_cycles{nullptr};

// What a visit may take before it moves to a spare stack, or while it waits in a handshake.
#ifdef __OPTIMIZE__
constexpr std::size_t kVisitStack = 1536;
#else
constexpr std::size_t kVisitStack = 3072;
#endif

LifeCycle* life_cycle_at(void* handle) { return static_cast<LifeCycle*>(handle); }

// Adds a reference that is never dropped.
void keep_for_good(const std::shared_ptr<Run>& run) {
  alignas(std::shared_ptr<Run>) char storage[sizeof run];
  new (storage) std::shared_ptr<Run>(run);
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
  if (!lock) return std::make_error_code(std::errc::resource_deadlock_would_occur);
  if (handle == nullptr) handle = take_unused();
  LifeCycle& cycle = *life_cycle_at(handle);
  if (cycle.run_ != nullptr) return make_error(Error::already_started);
  if (cycle.is_inherited_) cycle.forget_results();
  cycle.owner_ = run;
  cycle.run_ = run.get();
  std::error_code error = claim_signal(run->signal_use, cycle);
  cycle.is_open_ = !error;
  if (!error) error = attempt([&] { return run->begin(cycle.results_); });
  if (error) cycle.finish(run, std::move(lock));
  return error;
}

void LifeCycle::stop(const Handle& handle) noexcept {
  if (handle == nullptr) return;
  const Uncancellable uncancellable;
  auto lock = lock_state();
  LifeCycle* const cycle = life_cycle_at(handle);
  if (!lock || cycle == nullptr || cycle->run_ == nullptr) return;
  const std::shared_ptr<Run> run = cycle->owner_;
  cycle->finish(run, std::move(lock));
}

// Every caller takes every step, so that none returns while a callback is running.
void LifeCycle::finish(const std::shared_ptr<Run>& run, std::unique_lock<Lock> lock) noexcept {
  if (is_open_.exchange(false)) run->silence();
  lock.unlock();
  // A thread that was not waited for might still return to the run.
  if (!gate_.wait_until_empty(run->signal_use.signal, [&] { return run_ != run.get(); })) {
    keep_for_good(run);
  }
  run->wait_for_threads();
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
  if (handle == nullptr) return;
  stop(handle);
  const auto lock = lock_state();
  LifeCycle* const cycle = lock ? life_cycle_at(handle.exchange(nullptr)) : nullptr;
  if (cycle == nullptr) return;
  cycle->forget_results();
  cycle->is_in_use_ = cycle->run_ != nullptr;  // At exit, another thread may have started it again.
}

void LifeCycle::forget_results() {
  results_ = nullptr;
  short_of_stack_ = 0;
  is_inherited_ = false;
}

// It frees nothing: the allocator's own fork handler may be yet to run.
void LifeCycle::take_over_all() noexcept {
  for (LifeCycle* cycle = all_life_cycles; cycle != nullptr; cycle = cycle->next_) {
    cycle->gate_.remove_other_threads();
    Run* const run = cycle->run_;
    if (run != nullptr && run->go_on_in_child() && cycle->is_open_) continue;
    cycle->is_open_ = false;
    cycle->run_ = nullptr;
    cycle->is_inherited_ = true;
    if (run == nullptr) continue;
    release_signal(run->signal_use, *cycle);
    keep_for_good(cycle->owner_);  // Its locks and containers may be in any state.
  }
}

LifeCycle::State LifeCycle::state(const Handle& handle) {
  const auto lock = lock_state();
  const LifeCycle* const cycle = life_cycle_at(handle);
  if (cycle == nullptr) return {};
  if (cycle->is_inherited_) return {};
  return {cycle->is_open_ ? cycle->owner_ : nullptr, cycle->results_, cycle->short_of_stack_};
}

bool LifeCycle::deliver(const siginfo_t& info, ucontext_t& context) {
  if (alternate_stack_left(context) < kVisitStack) {
    ++short_of_stack_;
    return false;
  }
  bool has_served = false;
  Visit::make(gate_, context, [&](Visit& visit) {
    if (is_open_) has_served = run_.load()->on_signal(visit, info, context);
  });
  return has_served;
}

}  // namespace sigwalk::internal
