#include <algorithm>
#include <cerrno>
#include <chrono>
#include <forward_list>
#include <new>
#include <utility>

#include "lib/abi.h"
#include "lib/c_api/conversions.h"
#include "lib/errors.h"
#include "lib/process/locks.h"
#include "sigwalk/sampler.h"

using namespace sigwalk::internal;
using sigwalk::SampleSource;

namespace {

static_assert(static_cast<int>(SampleSource::perf) == SIGWALK_SOURCE_PERF &&
              static_cast<int>(SampleSource::cpu_timer) == SIGWALK_SOURCE_CPU_TIMER &&
              static_cast<int>(SampleSource::wall_clock) == SIGWALK_SOURCE_WALL_CLOCK &&
              static_cast<int>(SampleSource::handshake) == SIGWALK_SOURCE_HANDSHAKE);

void hand_over(sigwalk_sample_consumer consume, void* data, const sigwalk::Sample& sample) {
  const sigwalk_sample converted{
      sample.tid,           sample.weight.count(), sample.pcs,
      sample.depth,         to_c(sample.stop),     sample.runtime_frames,
      sample.runtime_depth, sample.in_collector,   sample.time.time_since_epoch().count()};
  consume(data, &converted);
}

sigwalk::SamplerOptions options_from_c(const sigwalk_sampler_options* options) {
  using Given = sigwalk_sampler_options;
  sigwalk::SamplerOptions chosen{};
  chosen.period =
      std::chrono::nanoseconds(field_or(options, &Given::period_ns, chosen.period.count()));
  chosen.source = static_cast<SampleSource>(field_or(options, &Given::source));
  chosen.signal = field_or(options, &Given::signal, chosen.signal);
  chosen.all_threads = !field_or(options, &Given::opted_in_threads_only);
  chosen.use_tables = !field_or(options, &Given::frame_pointers_only);
  chosen.foreign = foreign_from_c(field_or(options, &Given::foreign));
  chosen.max_depth = field_or(options, &Given::max_depth, chosen.max_depth);
  chosen.buffer_bytes = field_or(options, &Given::buffer_bytes, chosen.buffer_bytes);
  if (const uint64_t period = field_or(options, &Given::event_period)) {
    chosen.event = {field_or(options, &Given::event_type), field_or(options, &Given::event_config),
                    period};
  }
  chosen.runtime = from_c(field_or(options, &Given::runtime));
  chosen.handler_stack =
      static_cast<sigwalk::HandlerStack>(field_or(options, &Given::handler_stack));
  chosen.perf_under_seccomp = field_or(options, &Given::perf_under_seccomp) != 0;
  return chosen;
}

}  // namespace

struct sigwalk_sampler {  // NOLINT(readability-identifier-naming)
  using Consumer = std::pair<sigwalk_sample_consumer, void*>;

  int start(const sigwalk_sampler_options* options, bool is_watched) {
    using Given = sigwalk_sampler_options;
    if (lacks_size(options) || lacks_size(field_or(options, &Given::runtime))) return EINVAL;
    sigwalk::SamplerOptions chosen = options_from_c(options);
    return to_c(attempt([&] {
      if (const sigwalk_sample_consumer consume = field_or(options, &Given::on_sample)) {
        chosen.on_sample_data = &keep({consume, field_or(options, &Given::on_sample_data)});
        chosen.on_sample = [](void* kept, const sigwalk::Sample& sample) {
          const auto& [function, data] = *static_cast<const Consumer*>(kept);
          hand_over(function, data, sample);
        };
      }
      return is_watched ? sampler.start(chosen) : sampler.start_unwatched(chosen);
    }));
  }

  // A start may fail because a run is still using the last one, so each distinct one is kept.
  Consumer& keep(Consumer wanted) {
    const auto lock = lock_state();
    const auto known = std::find(consumers.begin(), consumers.end(), wanted);
    return known != consumers.end() ? *known : consumers.emplace_front(wanted);
  }

  std::forward_list<Consumer> consumers;
  sigwalk::Sampler sampler;
};

sigwalk_sampler*(sigwalk_sampler_create)() { return new (std::nothrow) sigwalk_sampler; }

void sigwalk_sampler_destroy(sigwalk_sampler* sampler) { delete sampler; }

int sigwalk_sampler_start(sigwalk_sampler* sampler, const sigwalk_sampler_options* options) {
  return sampler != nullptr ? sampler->start(options, /*is_watched=*/true) : EINVAL;
}

int sigwalk_sampler_start_unwatched(sigwalk_sampler* sampler,
                                    const sigwalk_sampler_options* options) {
  return sampler != nullptr ? sampler->start(options, /*is_watched=*/false) : EINVAL;
}

int sigwalk_sampler_watch(sigwalk_sampler* sampler) {
  return sampler != nullptr ? to_c(sampler->sampler.watch()) : EINVAL;
}

void sigwalk_sampler_stop(sigwalk_sampler* sampler) {
  if (sampler != nullptr) sampler->sampler.stop();
}

size_t sigwalk_sampler_drain(sigwalk_sampler* sampler, sigwalk_sample_consumer consume,
                             void* data) {
  if (sampler == nullptr || consume == nullptr) return 0;
  return sampler->sampler.drain(
      [&](const sigwalk::Sample& sample) { hand_over(consume, data, sample); });
}

int sigwalk_sampler_add_this_thread(sigwalk_sampler* sampler) {
  return sampler != nullptr ? to_c(sampler->sampler.add_this_thread()) : EINVAL;
}

void sigwalk_sampler_remove_this_thread(sigwalk_sampler* sampler) {
  if (sampler != nullptr) sampler->sampler.remove_this_thread();
}

int sigwalk_sampler_sample_threads(sigwalk_sampler* sampler) {
  return sampler != nullptr ? to_c(sampler->sampler.sample_threads()) : EINVAL;
}

int sigwalk_sampler_get_stats(const sigwalk_sampler* sampler, sigwalk_sampler_stats* stats) {
  if (sampler == nullptr || stats == nullptr || lacks_size(stats)) return EINVAL;
  const sigwalk::SamplerStats totals = sampler->sampler.stats();
  const sigwalk_sampler_stats whole{stats->size,
                                    totals.samples,
                                    totals.dropped,
                                    totals.dropped_weight.count(),
                                    totals.threads,
                                    totals.threads_on_timer,
                                    totals.threads_missed,
                                    static_cast<int>(sampler->sampler.source()),
                                    0,
                                    totals.short_of_stack,
                                    totals.signal_lost ? 1U : 0U};
  narrow_into(*stats, stats->size, whole);
  return 0;
}
