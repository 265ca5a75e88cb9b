#include "sigwalk/sampler.h"

#include <unistd.h>

#include <memory>
#include <utility>

#include "lib/out_of_memory.h"
#include "lib/sampler/run.h"
#include "lib/signals/errors.h"
#include "lib/uncancellable.h"

namespace sigwalk {
namespace internal {
namespace {

// Guarded by the library's mutex.
struct State {
  pid_t process = getpid();
  std::shared_ptr<Run> run;
  std::shared_ptr<SampleRing> ring;
  std::shared_ptr<Counters> counters = std::make_shared<Counters>();
  SampleSource source = SampleSource::perf;
};

// Null before the first start(). The process id is checked since _Fork runs no handlers.
State* state_in(void*& pointer) {
  auto* const state = static_cast<State*>(pointer);
  if (state == nullptr || state->process == getpid()) return state;
  if (state->run) state->run->abandon_in_child();
  delete state;
  pointer = nullptr;
  return nullptr;
}

// In the child of a fork, these spare it the reading of every module again.
std::shared_ptr<UnwindTables> inherited_tables(void* const& pointer) {
  const auto lock = lock_library();
  const auto* const state = static_cast<const State*>(pointer);
  const bool is_parents = state != nullptr && state->process != getpid() && state->run;
  return is_parents ? state->run->tables() : nullptr;
}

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
  return check_signal(options.signal);
}

enum class Watcher { now, later };

std::error_code begin(State& state, const std::shared_ptr<Run>& run, const SamplerOptions& options,
                      Watcher watcher) {
  if (state.run) return make_error(Error::already_started);
  std::shared_ptr<SampleRing> ring = state.ring;
  if (options.on_sample == nullptr && (!ring || ring->is_empty())) {
    ring = std::make_shared<SampleRing>(options.buffer_bytes);
    if (!ring->has_memory()) return std::make_error_code(std::errc::not_enough_memory);
  }
  if (const std::error_code error = run->begin(ring, state.counters)) return error;
  if (watcher == Watcher::now) {
    if (const std::error_code error = run->start_watcher()) return error;
  }
  state.ring = std::move(ring);
  state.source = run->source();
  state.run = run;
  return {};
}

// Runs `work`, which returns an error and may run out of memory.
template <class Work>
std::error_code attempt(Work work) {
  std::error_code error;
  const std::error_code no_memory = catch_out_of_memory([&] { error = work(); });
  return no_memory ? no_memory : error;
}

std::error_code start(void*& state, const SamplerOptions& options, ModuleHooks hooks,
                      Watcher watcher) {
  const Uncancellable uncancellable;
  if (const std::error_code error = check(options)) return error;
  std::shared_ptr<Run> run;
  const std::error_code failure = attempt([&] {
    run = std::make_shared<Run>(options, hooks, inherited_tables(state));
    if (const std::error_code error = run->load_tables()) return error;
    const auto lock = lock_library();
    if (state_in(state) == nullptr) state = std::make_unique<State>().release();
    return begin(*state_in(state), run, options, watcher);
  });
  if (failure && run) run->finish();
  return failure;
}

}  // namespace
}  // namespace internal

using internal::attempt;
using internal::Error;
using internal::lock_library;
using internal::State;
using internal::state_in;

Sampler::~Sampler() {
  stop();
  const auto lock = lock_library();
  delete state_in(state_);
  state_ = nullptr;
}

std::error_code Sampler::start(const SamplerOptions& options,
                               internal::ModuleHooks hooks) noexcept {
  return internal::start(state_, options, hooks, internal::Watcher::now);
}

std::error_code Sampler::start_unwatched(const SamplerOptions& options,
                                         internal::ModuleHooks hooks) noexcept {
  return internal::start(state_, options, hooks, internal::Watcher::later);
}

std::error_code Sampler::watch() noexcept {
  const internal::Uncancellable uncancellable;
  const auto lock = lock_library();
  const State* const state = state_in(state_);
  if (state == nullptr || !state->run) return make_error(Error::not_started);
  return state->run->start_watcher();
}

void Sampler::stop() noexcept {
  const internal::Uncancellable uncancellable;
  auto lock = lock_library();
  State* const state = state_in(state_);
  const std::shared_ptr<internal::Run> run = state != nullptr ? state->run : nullptr;
  lock.unlock();
  if (!run) return;
  run->finish();
  // Declared after `run`, so that the run and its tables are freed without it.
  const auto relock = lock_library();
  if (state->run == run) state->run = nullptr;
}

std::size_t Sampler::drain_erased(internal::Callback<Sample> consume) {
  auto lock = lock_library();
  const State* const state = state_in(state_);
  const std::shared_ptr<internal::SampleRing> ring = state != nullptr ? state->ring : nullptr;
  lock.unlock();
  return ring ? ring->drain(consume) : 0;
}

std::error_code Sampler::add_this_thread() noexcept {
  const internal::Uncancellable uncancellable;
  const auto lock = lock_library();
  const State* const state = state_in(state_);
  if (state == nullptr || !state->run) return make_error(Error::not_started);
  return attempt([&] { return state->run->add_this_thread(); });
}

void Sampler::remove_this_thread() noexcept {
  const internal::Uncancellable uncancellable;
  const auto lock = lock_library();
  const State* const state = state_in(state_);
  if (state != nullptr && state->run)
    internal::catch_out_of_memory([&] { state->run->remove_this_thread(); });
}

std::error_code Sampler::sample_threads() noexcept {
  const internal::Uncancellable uncancellable;
  auto lock = lock_library();
  const State* const state = state_in(state_);
  const std::shared_ptr<internal::Run> run = state != nullptr ? state->run : nullptr;
  lock.unlock();
  return run ? attempt([&] { return run->sample_threads(); }) : make_error(Error::not_started);
}

SampleSource Sampler::source() const noexcept {
  const auto lock = lock_library();
  return state_ != nullptr ? static_cast<const State*>(state_)->source : SampleSource::perf;
}

SamplerStats Sampler::stats() const noexcept {
  const auto lock = lock_library();
  const auto* const state = static_cast<const State*>(state_);
  return state != nullptr && state->process == getpid() ? state->counters->stats() : SamplerStats();
}

}  // namespace sigwalk
