// Which stack the handler runs on, and how much of it the handler takes.

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include <sigwalk/handshake.h>

#include "tests/sampler/fixtures.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

constexpr char kUnused = 0x5a;

Region painted(std::size_t size) {
  const Region region = map(size);
  std::memset(region.low, kUnused, region.size);
  return region;
}

std::size_t bytes_used_of(Region stack) {
  const char* const deepest =
      std::find_if(stack.low, stack.high(), [](char c) { return c != kUnused; });
  return static_cast<std::size_t>(stack.high() - deepest);
}

// It depends on the processor's registers.
std::size_t kernels_frame_size() {
  skip_if_sanitized("sanitizers enlarge frames");
  const Region stack = painted(64 << 10);
  use_alternate_stack(stack);
  struct sigaction empty {};
  empty.sa_handler = [](int) {};
  empty.sa_flags = SA_ONSTACK;
  CHECK(sigaction(SIGUSR1, &empty, nullptr) == 0 && raise(SIGUSR1) == 0);
  return bytes_used_of(stack);
}

bool is_sampled_on_alternate_stack(SamplerOptions options) {
  const Region stack = painted(256 << 10);
  use_alternate_stack(stack);
  Sampler sampler;
  CHECK(!sampler.start(options));
  burn_for_samples(sampler, 1);
  return bytes_used_of(stack) != 0;
}

SCENARIO_ONCE(the_alternate_stack_is_used_unless_there_is_a_runtime) {
  SamplerOptions options = options_for(SampleSource::perf);
  CHECK(is_sampled_on_alternate_stack(options));
  options.handler_stack = HandlerStack::interrupted;
  CHECK(!is_sampled_on_alternate_stack(options));

  options.runtime.is_busy = [](void*) { return false; };
  options.handler_stack = HandlerStack::automatic;
  CHECK(!is_sampled_on_alternate_stack(options));
  options.handler_stack = HandlerStack::alternate;
  CHECK(is_sampled_on_alternate_stack(options));
}

SCENARIO_ONCE(a_shared_signal_keeps_off_the_alternate_stack_if_either_asks) {
  HandshakeOptions options;
  options.handler_stack = HandlerStack::interrupted;
  Handshake handshake;
  CHECK(!handshake.start(options));
  CHECK(!is_sampled_on_alternate_stack(options_for(SampleSource::perf)));
}

SCENARIO_ONCE(a_sample_takes_four_kibibytes_beyond_the_kernels_frame) {
  const std::size_t kernels = kernels_frame_size();
  const Region stack = painted(64 << 10);
  SamplerOptions options = options_for(SampleSource::perf);
  options.handler_stack = HandlerStack::interrupted;
  static std::atomic<int> samples{0};  // Only counts.
  options.on_sample = [](void*, const Sample&) { ++samples; };
  Sampler sampler;
  CHECK(!sampler.start(options));
  on_fiber(stack, [] {
    while (samples < 10) continue;
  });
  CHECK_THAT(bytes_used_of(stack), >, kernels);
  CHECK_THAT(bytes_used_of(stack) - kernels, <=, 4 << 10);
}

SCENARIO_ONCE(no_alternate_stack_is_overrun) {
  const std::size_t kernels = kernels_frame_size();
  SamplerOptions options = options_for(SampleSource::perf);
  options.on_sample = [](void*, const Sample&) {
    [[maybe_unused]] volatile char buffer[100 << 10];
    for (std::size_t i = 0; i < sizeof buffer; i += 256) buffer[i] = 0;
  };
  Sampler sampler;
  CHECK(!sampler.start(options));
  const auto signals = [&] { return sampler.stats().samples + sampler.stats().short_of_stack; };
  for (std::size_t size = kernels + 256; size <= kernels + 2048; size += 64) {
    const Region memory = painted(64 << 10);
    const stack_t alternate{memory.high() - size, 0, size};
    if (sigaltstack(&alternate, nullptr) != 0) continue;  // The kernel has a least size.
    for (const std::uint64_t goal = signals() + 2; signals() < goal;) spin_briefly();
    CHECK_THAT(bytes_used_of(memory), <=, size);
  }
  CHECK(sampler.stats().short_of_stack > 0);
  burn_for_samples(sampler, 1);
}

SCENARIO_ONCE(an_alternate_stack_that_cannot_hold_a_signal_is_left_alone) {
  const Region stack = painted(2048);
  const stack_t alternate{stack.low, 0, stack.size};
  if (sigaltstack(&alternate, nullptr) != 0) skip("the kernel refuses so small a stack");
  Sampler sampler;
  CHECK(!sampler.start({}));
  burn_for_samples(sampler, 3);
  CHECK_THAT(bytes_used_of(stack), ==, 0);
}

SCENARIO_ONCE(a_callback_may_fault_into_a_handler_that_wants_the_alternate_stack) {
  skip_if_sanitized("the sanitizer has a handler of its own");
  static const Region barrier = map(page_size());
  const auto lift = [] { CHECK(mprotect(barrier.low, barrier.size, PROT_WRITE) == 0); };
  handle(SIGSEGV, lift);
  const Region stack = map(64 << 10);
  use_alternate_stack(stack);
  SamplerOptions options = options_for(SampleSource::perf);
  options.all_threads = false;  // start() blocks SIGSEGV for a moment, as pthread_create does.
  options.on_sample = [](void*, const Sample&) {
    CHECK(mprotect(barrier.low, barrier.size, PROT_NONE) == 0);
    *static_cast<volatile char*>(barrier.low) = 1;
  };
  Sampler sampler;
  CHECK(!sampler.start(options) && !sampler.add_this_thread());
  burn_for_samples(sampler, 3);
  stack_t after{};
  CHECK(sigaltstack(nullptr, &after) == 0 && after.ss_sp == stack.low);
}

}  // namespace
}  // namespace sigwalk::test
