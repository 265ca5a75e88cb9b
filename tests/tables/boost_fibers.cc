// Table walks on Boost.Context's fibers.

#include <memory>
#include <utility>

#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <sigwalk/boost_context.h>

#include "tests/support/places.h"
#include "tests/tables/fixtures.h"

namespace sigwalk::test {
namespace {

template <class Allocator>
void check_boost_fiber(Allocator allocator, Foreign foreign) {
  using boost::context::fiber;
  choose_rules();
  Chain creator;
  Chain chain;
  const auto check = [&] {
    const Observed seen = trace(foreign);
    CHECK(chain.is_in(seen) && !creator.is_in(seen) && seen.trace.stop != Stop::buffer_full);
  };
  const auto start = [&](fiber&& parent) {
    chain.run([&] {
      check();
      in_handler(check);
    });
    return std::move(parent);
  };
  creator.run([&] { fiber(std::allocator_arg, std::move(allocator), start).resume(); });
}

SCENARIO(boost_fiber_trace_stays_on_the_fiber) {
  const boost::context::protected_fixedsize_stack allocator(kStackSize);
  check_boost_fiber(allocator, Foreign::copy);
  check_boost_fiber(RegisteredStack<boost::context::protected_fixedsize_stack>(allocator),
                    Foreign::cache);
}

}  // namespace
}  // namespace sigwalk::test
