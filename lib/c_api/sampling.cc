#include <cerrno>
#include <chrono>
#include <cstring>
#include <list>
#include <new>

#include "lib/c_api/conversions.h"
#include "lib/out_of_memory.h"
#include "lib/signals/signal_claims.h"
#include "sigwalk/sampler.h"

using namespace sigwalk::internal;
using sigwalk::SampleSource;

namespace {

static_assert(static_cast<int>(SampleSource::perf) == SIGWALK_SOURCE_PERF &&
              static_cast<int>(SampleSource::cpu_timer) == SIGWALK_SOURCE_CPU_TIMER &&
              static_cast<int>(SampleSource::wall_clock) == SIGWALK_SOURCE_WALL_CLOCK &&
              static_cast<int>(SampleSource::handshake) == SIGWALK_SOURCE_HANDSHAKE);

void hand_over(sigwalk_sample_consumer consume, void* data, const sigwalk::Sample& sample) {
  const sigwalk_sample converted{sample.tid,           sample.weight.count(), sample.pcs,
                                 sample.depth,         to_c(sample.stop),     sample.runtime_frames,
                                 sample.runtime_depth, sample.in_collector};
  consume(data, &converted);
}

sigwalk::SamplerOptions options_from_c(const sigwalk_sampler_options* options) {
  using Given = sigwalk_sampler_options;
  sigwalk::SamplerOptions chosen;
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
  return chosen;
}

struct Consumer {
  sigwalk_sample_consumer consume;
  void* data;
};

// Each distinct one is kept for good: a handler that a collector holds up can outlast
// its sampler.
Consumer& keep(Consumer wanted) {
  const auto lock = lock_library();
  static auto* const consumers = new std::list<Consumer>;
  for (Consumer& known : *consumers) {
    if (known.consume == wanted.consume && known.data == wanted.data) return known;
  }
  return consumers->emplace_back(wanted);
}

template <class Start>
int start_with(const sigwalk_sampler_options* options, Start start) {
  using Given = sigwalk_sampler_options;
  if (lacks_size(options) || lacks_size(field_or(options, &Given::runtime))) return EINVAL;
  sigwalk::SamplerOptions chosen = options_from_c(options);
  if (const sigwalk_sample_consumer consume = field_or(options, &Given::on_sample)) {
    chosen.on_sample = [](void* kept, const sigwalk::Sample& sample) {
      const auto& consumer = *static_cast<const Consumer*>(kept);
      hand_over(consumer.consume, consumer.data, sample);
    };
    void* const data = field_or(options, &Given::on_sample_data);
    if (catch_out_of_memory([&] { chosen.on_sample_data = &keep({consume, data}); })) return ENOMEM;
  }
  return to_c(start(chosen));
}

}  // namespace

struct sigwalk_sampler {  // NOLINT(readability-identifier-naming)
  sigwalk::Sampler sampler;
};

sigwalk_sampler* sigwalk_sampler_create() { return new (std::nothrow) sigwalk_sampler; }

void sigwalk_sampler_destroy(sigwalk_sampler* sampler) { delete sampler; }

int sigwalk_sampler_start(sigwalk_sampler* sampler, const sigwalk_sampler_options* options) {
  if (sampler == nullptr) return EINVAL;
  return start_with(options, [&](const auto& chosen) { return sampler->sampler.start(chosen); });
}

int sigwalk_sampler_start_unwatched(sigwalk_sampler* sampler,
                                    const sigwalk_sampler_options* options) {
  if (sampler == nullptr) return EINVAL;
  return start_with(options,
                    [&](const auto& chosen) { return sampler->sampler.start_unwatched(chosen); });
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
                                    0};
  std::memcpy(stats, &whole, lesser(stats->size, sizeof whole));
  return 0;
}
