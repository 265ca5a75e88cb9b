#include "tests/soak/churn.h"

#include <sys/mman.h>

#include <csignal>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>

#include "sigwalk/boost_context.h"
#include "tests/soak/junk.h"
#include "tests/soak/sampling.h"
#include "tests/soak/tally.h"
#include "tests/unit/support/process_memory.h"

namespace sigwalk::soak {
namespace {

using boost::context::fiber;
using internal::Address;
using internal::address_of;
using internal::Mapping;
using internal::pointer_to;
using internal::Range;

constexpr std::size_t kStackSize = std::size_t{128} << 10;

// A suspended fiber for any thread to resume, so that fibers move between threads.
std::mutex parking_mutex;
fiber parked_fiber;

fiber swap_with_parked(fiber suspended) {
  const std::lock_guard<std::mutex> lock(parking_mutex);
  return std::exchange(parked_fiber, std::move(suspended));
}

template <class Action>
[[gnu::noinline]] void descend(std::uint64_t depth, Random& random, const Action& at_bottom) {
  char padding[700];
  if (depth == 0) {
    junk.post_bait(address_of(__builtin_frame_address(0)), random);
    at_bottom();
  } else {
    descend(depth - 1, random, at_bottom);
  }
  asm volatile("" : : "r"(padding) : "memory");  // Keeps the padding, and the frame.
}

// Calls `action` at the bottom of a chain of calls, and has a sample check the chain.
template <class Action>
[[gnu::noinline]] void call_deeply(Random& random, const Action& action) {
  void* const caller = __builtin_return_address(0);
  descend(random() % 40, random, [&] {
    action();
    Sampling::await_sample(caller);
  });
}

void churn_fiber(Random& random) {
  const auto body = [seed = random()](fiber&& resumer) {
    Random own_random(seed);
    call_deeply(own_random, [&] { resumer = std::move(resumer).resume(); });
    return std::move(resumer);
  };
  boost::context::protected_fixedsize_stack allocator(kStackSize << random() % 2);
  const bool is_registered = random() % 2 == 0;
  fiber fresh = is_registered ? fiber(std::allocator_arg, RegisteredStack(allocator), body)
                              : fiber(std::allocator_arg, allocator, body);
  (is_registered ? tally.registered_fibers : tally.unregistered_fibers).add();
  if (fiber older = swap_with_parked(std::move(fresh).resume())) std::move(older).resume();
}

// A forged chain that runs off the end of its mapping, and then loses a page.
void churn_mapping(Random& random) {
  const std::size_t page_size = internal::system_page_size();
  const std::size_t pages = 1 + random() % 8;
  const Mapping mapping(pages * page_size);
  const Range range = mapping.range();
  for (Address record = range.low; range.contains(record, 16);) {
    auto* const words = static_cast<Address*>(pointer_to(record));
    record += 16 + random() % 128 * 8;
    words[0] = record;
    words[1] = random();
  }
  junk.post_bait(range.low, random);
  call_deeply(random, [] {});
  void* const victim = pointer_to(range.low + random() % pages * page_size);
  require(mprotect(victim, page_size, PROT_NONE) == 0, "mprotect works");
  tally.mappings.add();
}

class AlternateStack {
 public:
  AlternateStack() { install(0); }
  AlternateStack(const AlternateStack&) = delete;
  AlternateStack& operator=(const AlternateStack&) = delete;
  ~AlternateStack() { install(SS_DISABLE); }

 private:
  void install(int flags) const {
    stack_t stack{};
    stack.ss_sp = pointer_to(mapping_.range().low);
    stack.ss_size = kStackSize;
    stack.ss_flags = flags;
    require(sigaltstack(&stack, nullptr) == 0, "sigaltstack works");
  }

  Mapping mapping_{kStackSize};
};

}  // namespace

void run_shift(std::uint64_t seed) {
  Random random(seed);
  std::optional<AlternateStack> alternate_stack;
  if (random() % 2 == 0) alternate_stack.emplace();
  const Sampling sampling(random());
  for (auto rounds = 1 + random() % 32; rounds != 0; --rounds) {
    (random() % 3 == 0 ? churn_mapping : churn_fiber)(random);
  }
}

void finish_fibers(std::uint64_t seed) {
  const Sampling sampling(seed);
  if (fiber last = swap_with_parked({})) std::move(last).resume();
}

}  // namespace sigwalk::soak
