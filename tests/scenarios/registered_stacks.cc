// StackRegistration, on makecontext fibers.

#include <atomic>
#include <cstdint>
#include <utility>

#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

bool is_known(Region stack) {
  bool known = false;
  on_fiber(stack, [&] { known = observe(Foreign::stop).trace.stop != Stop::unknown_stack; });
  return known;
}

SCENARIO(fiber_trace_does_not_run_into_its_creator) {
  const Region stack = map(kStackSize);
  Chain creator;
  Chain chain;
  const auto check = [&](Foreign foreign) {
    creator.run([&] {
      on_fiber(stack, [&] {
        chain.run([&] {
          expect_whole(chain, foreign);
          CHECK(!creator.is_in(observe(foreign)));
          in_handler([&] { expect_whole(chain, foreign, interrupted()); });
        });
      });
    });
  };
  const auto check_unregistered = [&] {
    check(Foreign::copy);
    check(Foreign::cache);
  };
  on_thread(check_unregistered);
  const StackRegistration registration(stack.low, stack.size);
  for (const Foreign foreign : kForeignModes) check(foreign);
}

SCENARIO(fiber_on_another_thread_does_not_run_into_its_creator) {
  const Region lower{map(2 * kStackSize).low, kStackSize};
  const auto check = [&] {
    Chain creator;
    Chain chain;
    const auto fiber = [&] {
      chain.run(
          [&] { CHECK_THAT(stop_at_link(chain, creator.record(0)), ==, Stop::end_of_chain); });
    };
    creator.run([&] { on_thread([&] { on_fiber(lower, fiber); }); });
  };
  if (!is_emulated()) check();  // qemu-user puts other mappings close to the main stack.
  const StackRegistration registration(lower.low, lower.size);
  on_thread(check, {lower.high(), kStackSize});
}

SCENARIO(handler_on_an_alternate_stack_reaches_the_fiber) {
  for (const bool fiber_is_above : {false, true}) {
    const Region lower{map(2 * kStackSize).low, kStackSize};
    const Region upper{lower.high(), kStackSize};
    const Region stack = fiber_is_above ? upper : lower;
    use_alternate_stack(fiber_is_above ? lower : upper);
    for (const bool registered : {false, true}) {
      const StackRegistration registration(stack.low, registered ? stack.size : 0);
      Chain chain;
      const auto sample = [&] {
        CHECK(is_thread_sanitized() || chain.is_in(observe(Foreign::copy)));
        CHECK(chain.is_in(observe(Foreign::copy, interrupted())));
        CHECK_THAT(chain.is_in(observe(Foreign::stop, interrupted())), ==, registered);
      };
      on_fiber(stack, [&] { chain.run([&] { in_handler(sample); }); });
    }
  }
}

SCENARIO(bad_link_on_a_registered_stack) {
  const Region stack = map(kStackSize);
  const StackRegistration registration(stack.low, stack.size);
  spoil(stack.low, BadPage::no_access);
  Chain chain;
  on_fiber(stack, [&] {
    chain.run([&] {
      CHECK_THAT(stop_at_link(chain, address(stack.high())), ==, Stop::end_of_chain);
      CHECK_THAT(stop_at_link(chain, address(stack.high() - 8)), ==, Stop::unreadable);
      const Registers below{1, address(stack.low), address(stack.low)};
      CHECK_THAT(observe(Foreign::copy, below).trace.stop, ==, Stop::unreadable);
      CHECK_THAT(stop_at_link(chain, address(stack.low)), ==, Stop::end_of_chain);
    });
  });
}

SCENARIO(registration_moves_and_ends) {
  const Region stack = map(kStackSize);
  CHECK(!is_known(stack));
  StackRegistration first(stack.low, stack.size);
  StackRegistration second(std::move(first));
  CHECK(!first && second && is_known(stack));  // NOLINT(bugprone-use-after-move)
  first = std::move(second);
  StackRegistration& same = first;
  first = std::move(same);
  CHECK(first && is_known(stack));
  first = {};
  CHECK(!first && !is_known(stack));
}

SCENARIO(ranges_that_are_not_ranges_register_nothing) {
  char stack[64];
  CHECK(!StackRegistration());
  CHECK(!StackRegistration(stack, 0));
  CHECK(!StackRegistration(nullptr, 4096));
  CHECK(!StackRegistration(stack, SIZE_MAX));
  CHECK(StackRegistration(stack, 1));
}

SCENARIO(overlapping_registrations_end_one_by_one) {
  const Region stack = map(kStackSize);
  StackRegistration whole(stack.low, stack.size);
  StackRegistration again(stack.low, stack.size);
  StackRegistration top(stack.low + stack.size / 2, stack.size / 2);
  for (StackRegistration* registration : {&whole, &top, &again}) {
    CHECK(is_known(stack));
    *registration = {};
  }
  CHECK(!is_known(stack));
}

SCENARIO(handler_interrupts_registration_at_every_instruction) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  const Region stack = map(kStackSize);
  const StackRegistration lasting(stack.low, stack.size);
  on_fiber(stack, [&] {
    int steps = 0;
    single_step([&] { const StackRegistration in_same_bucket(stack.low, stack.size); },
                [&] {
                  ++steps;
                  CHECK_THAT(observe(Foreign::stop).trace.depth, >, 3);
                });
    CHECK_THAT(steps, >, 50);
  });
}

SCENARIO(child_can_register_while_its_parent_was_registering) {
  skip_if_sanitized("sanitizers' own locks do not survive fork");
  static char stack[64];
  std::atomic<bool> done{false};  // Orders nothing.
  const auto churn = [&] {
    while (!done) const StackRegistration registration(stack, sizeof stack);
  };
  CHECK(StackRegistration(stack, sizeof stack));
  const Thread thread(churn);
  for (int round = 0; round < 30; ++round) {
    CHECK_THAT(status_of_child([] { CHECK(StackRegistration(stack, sizeof stack)); }), ==, 0);
  }
  done = true;
}

}  // namespace
}  // namespace sigwalk::test
