// Stacks with huge frames, and with more pages than the bitmap holds.

#include <sys/resource.h>

#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

void check_chain(std::size_t depth, std::size_t frame_size, Foreign foreign) {
  const std::size_t capacity = depth + 64;
  void** const pcs = reinterpret_cast<void**>(map(capacity * sizeof(void*)).low);
  Chain chain(depth, frame_size);
  chain.run([&] {
    for (int round = 0; round < 2; ++round) {
      const Trace trace = unwind(pcs, capacity, {0, foreign});
      CHECK(chain.end_in(pcs, trace.depth) != 0);
      CHECK_THAT(trace.stop, ==, Stop::end_of_chain);
    }
  });
}

SCENARIO(frames_of_a_mebibyte) {
  check_chain(5, kMiB, Foreign::stop);
  on_thread([] { check_chain(20, kMiB, Foreign::stop); }, {nullptr, 32 * kMiB});
}

SCENARIO(hundred_thousand_frames) {
  if (is_thread_sanitized()) skip("ThreadSanitizer's own record of calls is not that deep");
  on_thread([] { check_chain(100'000, 200, Foreign::stop); }, {nullptr, 64 * kMiB});
}

SCENARIO(large_fiber) {
  for (const Foreign foreign : {Foreign::copy, Foreign::cache}) {
    on_fiber(map(32 * kMiB), [&] { check_chain(4000, 4000, foreign); });
  }
}

// The first walk starts further down than one walk may verify.
SCENARIO(main_stack_beyond_the_default_limit) {
  skip_if_sanitized("the main stack's size is fixed here");
  const rlimit raised{64 * kMiB, RLIM_INFINITY};
  rlimit now{};
  if (setrlimit(RLIMIT_STACK, &raised) != 0 || getrlimit(RLIMIT_STACK, &now) != 0 ||
      now.rlim_cur != raised.rlim_cur) {
    skip("the stack limit cannot be raised here");
  }
  check_chain(3000, 10'000, Foreign::copy);
}

}  // namespace
}  // namespace sigwalk::test
