// Walks on a Boost.Context fiber, whose stack is not the thread's.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <sigwalk/boost_context.h>
#include <sigwalk/sigwalk.h>

#include "bench/harness/mapping.h"
#include "bench/harness/own_memory.h"
#include "bench/harness/rival_unwinders.h"
#include "bench/harness/unwinders.h"
#include "bench/harness/walks.h"

namespace sigwalk::bench {
namespace {

using Stack = boost::context::protected_fixedsize_stack;

constexpr std::size_t kDepth = 64;
constexpr std::size_t kStackSize = 128 << 10;

template <class Allocator>
void on_fiber(CallChain& chain) {
  const auto body = [&](boost::context::fiber&& caller) {
    chain.descend();
    return std::move(caller);
  };
  boost::context::fiber(std::allocator_arg, Allocator(Stack(kStackSize)), body).resume();
  forget(nullptr, ~std::size_t{0});  // Foreign::cache asks for it: the stack is gone.
}

std::size_t unwind_with_cache(void** pcs, std::size_t capacity) {
  return sigwalk::unwind(pcs, capacity, {0, Foreign::cache}).depth;
}

Walks registered() {
  return {unwind_by_default, kUnwindUnchecked, Condition::warm, kDepth,
          on_fiber<RegisteredStack<Stack>>};
}

Walks unregistered(Unwinder subject, Unwinder reference) {
  return {subject, reference, Condition::warm, kDepth, on_fiber<Stack>};
}

// No walk visits the other stacks, so they need addresses but no memory.
Measurement measure_among(std::size_t other_stacks) {
  const Mapping addresses(other_stacks * kStackSize, PROT_NONE);
  std::vector<StackRegistration> others;
  others.reserve(other_stacks);
  for (std::size_t index = 0; index < other_stacks; ++index) {
    if (!others.emplace_back(addresses.data() + index * kStackSize, kStackSize)) {
      throw std::runtime_error("a stack could not be registered");
    }
  }
  return measure_walks(registered());
}

[[gnu::noinline]] void park(boost::context::fiber& scheduler, std::size_t levels) {
  char locals[128];
  if (levels == 0) {
    scheduler = std::move(scheduler).resume();
  } else {
    park(scheduler, levels - 1);
  }
  asm volatile("" : "=m"(locals));  // Keeps the locals, and rules out a tail call.
}

// Each walk is of the next fiber, whose stack has long left the nearest caches.
template <class Allocator>
Measurement measure_parked() {
  constexpr std::size_t kFibers = 10'000;
  constexpr std::size_t kLevels = 14;  // With the innermost call and the fiber's entry, 16.
  std::vector<boost::context::fiber> fibers;
  const auto body = [](boost::context::fiber&& scheduler) {
    park(scheduler, kLevels);
    return std::move(scheduler);
  };
  for (std::size_t index = 0; index < kFibers; ++index) {
    fibers.push_back(
        boost::context::fiber(std::allocator_arg, Allocator(Stack(32 << 10)), body).resume());
  }
  std::size_t next = 0;
  std::size_t shallowest = kDepth;
  Measurement measurement = measure_calls([&] {
    void* pcs[kDepth];
    const Registers start = *registers_of(fibers[next++ % kFibers]);
    shallowest = std::min(shallowest, unwind(start, pcs, kDepth, {0, Foreign::copy, true}).depth);
  });
  for (boost::context::fiber& fiber : fibers) std::move(fiber).resume();
  if (shallowest < kLevels + 2) throw std::runtime_error("a parked fiber's trace is too short");
  return measurement;
}

const Cases fiber_cases([] {
  add_short_case("fiber/parked/registered", measure_parked<RegisteredStack<Stack>>);
  add_short_case("fiber/parked/unregistered", measure_parked<Stack>);
  add_walks("fiber/registered", registered());
  add_case("fiber/among_ten/warm/64", [] { return measure_among(10); });
  add_case("fiber/among_a_million/warm/64", [] { return measure_among(1'000'000); });
  add_walks("fiber/cache", unregistered(unwind_with_cache, kUnwindUnchecked));
  add_walks("fiber/unregistered", unregistered(unwind_by_default, kUnwindUnchecked));
  add_walks("fiber/per_page", unregistered(kUnwindPerPage, unwind_by_default),
            require_process_vm_readv);
});

}  // namespace
}  // namespace sigwalk::bench
