#include "lib/sampler/sampler_run.h"

#include "lib/errors.h"

namespace sigwalk::internal {
namespace {

HandshakeOptions handshake_options(const SamplerOptions& sampler) {
  HandshakeOptions options{};
  options.signal = sampler.signal;
  options.runtime = sampler.runtime;
  options.handler_stack = sampler.handler_stack;
  return options;
}

}  // namespace

SamplerRun::SamplerRun(SignalUse use, const SamplerOptions& options, const ModuleHooks& hooks,
                       bool is_watched)
    : Run(use),
      options_(options),
      hooks_(hooks),
      is_watched_from_start_(is_watched),
      channel_(handshake_options(options), hooks),
      threads_(options_) {}

std::error_code SamplerRun::begin(std::shared_ptr<void>& results) {
  if (!results) results = std::make_shared<SamplerResults>();
  results_ = std::static_pointer_cast<SamplerResults>(results);
  ring_ = results_->ring;
  if (options_.on_sample == nullptr && (!ring_ || ring_->is_empty())) {
    ring_ = std::make_shared<SampleRing>(options_.buffer_bytes);
    if (!ring_->has_memory()) return std::make_error_code(std::errc::not_enough_memory);
  }
  std::error_code error = threads_.begin(results_->counters);
  // If not even this thread can be covered, an error says more than a count.
  if (!error && options_.all_threads) error = threads_.add(own_tid(), CoveredThreads::Since::now);
  if (!error && options_.all_threads) error = look_for_threads(CoveredThreads::Since::now);
  if (!error && is_watched_from_start_) error = start_watcher();
  if (error) return error;
  results_->ring = ring_;
  results_->source = threads_.source();
  return {};
}

std::error_code SamplerRun::add_this_thread() {
  // After the host has taken the signal, the mask is the host's business.
  if (threads_.is_sending()) change_mask(SIG_UNBLOCK, signal_bit(options_.signal));
  return threads_.add(own_tid(), CoveredThreads::Since::now);
}

std::error_code SamplerRun::remove_this_thread() {
  threads_.leave_out(own_tid());
  settle_removed_threads();
  return {};
}

void SamplerRun::silence() noexcept {
  is_silent_ = true;
  watcher_bell_.ring();
  channel_.close();
  threads_.read_clocks();
  threads_.remove_all();
  thread_list_.close();
}

}  // namespace sigwalk::internal
