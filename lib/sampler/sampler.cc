#include "sigwalk/sampler.h"

#include <memory>

#include "lib/abi.h"
#include "lib/errors.h"
#include "lib/process/cancellation.h"
#include "lib/sampler/sampler_run.h"

namespace sigwalk {
namespace internal {
namespace {

std::error_code check(const SamplerOptions& options) {
  const bool is_clock = options.event.type == PerfEvent().type && options.event.config <= 1;
  const auto is_valid = [](nanoseconds period) {
    return std::chrono::microseconds(50) <= period && period <= std::chrono::hours(1);
  };
  if (!is_valid(options.period) ||
      (is_clock && options.event.period != 0 && !is_valid(nanoseconds(options.event.period)))) {
    return make_error(Error::bad_period);
  }
  if (options.max_depth == 0 || options.max_depth > kMaxDepth) return make_error(Error::bad_depth);
  if (options.buffer_bytes < kPageSize || options.buffer_bytes > std::size_t{1} << 40) {
    return make_error(Error::bad_buffer_size);
  }
  if (options.source < SampleSource::perf || options.source > SampleSource::handshake) {
    return make_error(Error::bad_source);
  }
  return {};
}

// Calls one of the run's functions with the state lock.
std::error_code call_locked(const LifeCycle::Handle& handle,
                            std::error_code (SamplerRun::*call)()) {
  const Uncancellable uncancellable;
  const auto lock = lock_state();
  const auto run = lock ? LifeCycle::running<SamplerRun>(handle) : nullptr;
  return run ? attempt([&] { return (*run.*call)(); }) : make_error(Error::not_started);
}

// With the state lock, which also keeps the result alive.
SamplerResults* results_in(const LifeCycle::State& state) {
  return static_cast<SamplerResults*>(state.results.get());
}

}  // namespace
}  // namespace internal

using namespace internal;

Sampler::~Sampler() { LifeCycle::destroy(state_); }

std::error_code Sampler::start_sized(const SamplerOptions& given, std::size_t size,
                                     const ModuleHooks& hooks, bool is_watched,
                                     SharedLayout) noexcept {
  SamplerOptions options = widened(given, size);
  options.handler_stack = choose_stack(options.handler_stack, options.runtime);
  const SignalUse use{options.signal, Role::sampler, options.handler_stack};
  if (const std::error_code error = check(options)) return error;
  if (const std::error_code error = check_signal_use(use)) return error;
  const Uncancellable uncancellable;
  return attempt([&] {
    return LifeCycle::start(state_, std::make_shared<SamplerRun>(use, options, hooks, is_watched));
  });
}

void Sampler::stop() noexcept { LifeCycle::stop(state_); }

std::error_code Sampler::watch() noexcept {
  return call_locked(state_, &SamplerRun::start_watcher);
}

std::error_code Sampler::add_this_thread() noexcept {
  return call_locked(state_, &SamplerRun::add_this_thread);
}

void Sampler::remove_this_thread() noexcept {
  call_locked(state_, &SamplerRun::remove_this_thread);
}

std::error_code Sampler::sample_threads() noexcept {
  const Uncancellable uncancellable;
  const auto run = LifeCycle::running<SamplerRun>(state_);
  return run ? attempt([&] { return run->sample_threads(); }) : make_error(Error::not_started);
}

std::size_t Sampler::drain_erased(Callback<void(const Sample&)> consume) {
  auto lock = lock_state();
  const SamplerResults* const results = results_in(LifeCycle::state(state_));
  const std::shared_ptr<SampleRing> ring = results != nullptr ? results->ring : nullptr;
  lock = {};
  return ring ? ring->drain(consume) : 0;
}

SampleSource Sampler::source() const noexcept {
  const auto lock = lock_state();
  const SamplerResults* const results = results_in(LifeCycle::state(state_));
  return results != nullptr ? results->source : SampleSource::perf;
}

void Sampler::read_stats(SamplerStats& stats, std::size_t size) const noexcept {
  const auto lock = lock_state();
  const LifeCycle::State state = LifeCycle::state(state_);
  if (const SamplerResults* const results = results_in(state)) {
    narrow_into(stats, size, results->counters.stats(state.short_of_stack));
  }
}

}  // namespace sigwalk
