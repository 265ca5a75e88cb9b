// The promise NO_FAULT, for memory that was readable once.

#include <sys/mman.h>

#include <cstdint>

#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"

namespace sigwalk::test {
namespace {

// From a chain's leaf: a link to `page` gives one more frame.
void expect_frame_in(char* page, const Chain& chain, Foreign foreign) {
  put_record(page, 0, 0x1234);
  chain.with_last_link(address(page), [&] {
    const Observed seen = observe(foreign);
    CHECK_THAT(address(seen.pcs[seen.trace.depth - 1]), ==, 0x1234);
  });
}

template <class Revoke>
void check_page_above_stack(Foreign foreign, Revoke revoke) {
  const Region stack{map(kStackSize + page_size()).low, kStackSize};
  on_thread(
      [&] {
        Chain chain;
        chain.run([&] {
          expect_frame_in(stack.high(), chain, foreign);
          revoke(stack.high());
          CHECK_THAT(stop_at_link(chain, address(stack.high()), foreign), ==, Stop::unreadable);
        });
      },
      stack);
}

SCENARIO(foreign_page_needs_no_forget_by_default) {
  check_page_above_stack(Foreign::copy, [](char* page) { spoil(page, BadPage::unmapped); });
}

SCENARIO(forget_on_any_thread_drops_a_cached_page) {
  check_page_above_stack(Foreign::cache, [](char* page) {
    spoil(page, BadPage::no_access);
    on_thread([&] { forget(page, page_size()); });
  });
}

SCENARIO(forget_reaches_a_walk_that_starts_in_cached_memory) {
  const Region page = map(page_size());
  put_record(page.low, 0, 0x1234);
  const Registers start{1, address(page.low), address(page.low)};
  CHECK_THAT(observe(Foreign::cache, start).trace.depth, ==, 2);
  spoil(page.low, BadPage::no_access);
  forget(page.low, page.size);
  CHECK_THAT(observe(Foreign::cache, start).trace.stop, ==, Stop::unreadable);
}

SCENARIO(page_cached_above_the_stack_is_not_taken_for_the_stack) {
  const Region stack{map(kStackSize + page_size()).low, kStackSize};
  on_thread(
      [&] {
        const Registers above{1, address(stack.high()), address(stack.high())};
        observe(Foreign::cache, above);
        Chain chain;
        chain.run([&] {
          expect_whole(chain, Foreign::copy);
          spoil(stack.high(), BadPage::no_access);
          CHECK_THAT(stop_at_link(chain, address(stack.high())), ==, Stop::unreadable);
        });
      },
      stack);
}

// A walk is interrupted, at each instruction in turn, by a revocation, forget() and
// a nested walk. Nothing that it had learnt by then may outlast it.
SCENARIO(forget_is_not_undone_by_the_walk_that_it_interrupts) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  on_thread([] {
    const std::uintptr_t room = address(__builtin_alloca(3 * page_size()));
    char* const page = reinterpret_cast<char*>(room / page_size() * page_size() + page_size());
    Chain chain(2);
    chain.run([&] {
      observe(Foreign::copy);
      for (int revoke_at = 1, steps = 1; steps >= revoke_at; revoke_at += 7) {
        steps = 0;
        CHECK(mprotect(page, page_size(), PROT_READ | PROT_WRITE) == 0);
        forget(page, page_size());
        void* pcs[2];
        // From deeper than the next walk, so that the run it keeps would serve that one.
        Chain(2, page_size()).run([&] {
          single_step([&] { unwind(pcs, 1); },
                      [&] {
                        if (++steps != revoke_at) return;
                        spoil(page, BadPage::no_access);
                        forget(page, page_size());
                        observe(Foreign::cache, Registers{1, 4096, 4096});
                        stop_stepping();
                      });
        });
        if (steps >= revoke_at)
          CHECK_THAT(stop_at_link(chain, address(page)), ==, Stop::unreadable);
      }
    });
  });
}

SCENARIO(default_walk_does_not_trust_what_a_caching_walk_learnt) {
  const Region page = map(page_size());
  put_record(page.low, 0, 0x1234);
  const Registers start{1, address(page.low), address(page.low)};
  CHECK_THAT(observe(Foreign::cache, start).trace.depth, ==, 2);
  spoil(page.low, BadPage::no_access);
  CHECK_THAT(observe(Foreign::copy, start).trace.stop, ==, Stop::unreadable);
}

SCENARIO(caching_walk_does_not_remember_neighbours) {
  const Region pages = map(2 * page_size());
  char* const neighbour = pages.low + page_size();
  put_record(pages.low, 0, 0x1234);
  const Registers start{1, address(pages.low), address(pages.low)};
  CHECK_THAT(observe(Foreign::cache, start).trace.depth, ==, 2);
  spoil(neighbour, BadPage::no_access);
  put_record(pages.low, address(neighbour), 0x1234);
  CHECK_THAT(observe(Foreign::cache, start).trace.stop, ==, Stop::unreadable);
}

void check_hole_in_own_stack(BadPage kind) {
  on_thread([&] {
    const std::uintptr_t room = address(__builtin_alloca(3 * page_size()));
    char* const page = reinterpret_cast<char*>(room / page_size() * page_size() + page_size());
    Chain chain;
    chain.run([&] {
      expect_frame_in(page, chain, Foreign::copy);
      spoil(page, kind);
      forget(page, page_size());
      observe(Foreign::cache, Registers{1, 4096, 4096});  // Catches up without a look at the stack.
      CHECK_THAT(stop_at_link(chain, address(page)), ==, Stop::unreadable);
      expect_whole(chain, Foreign::copy);  // The frames beyond the hole are still found.
      pass();                              // Nothing may run into the hole.
    });
  });
}

SCENARIO(forget_covers_the_threads_own_stack) { check_hole_in_own_stack(BadPage::no_access); }
SCENARIO(forget_covers_a_key_on_the_own_stack) { check_hole_in_own_stack(BadPage::protection_key); }

// Both stacks have the same top, and so the same thread pointer.
SCENARIO(smaller_stack_where_a_larger_one_was) {
  const Region large = map(2 * kStackSize);
  const Region small{large.low + kStackSize, kStackSize};
  Chain deep(100, kStackSize / 90);
  on_thread([&] { deep.run([&] { expect_whole(deep, Foreign::copy); }); }, large);
  CHECK(deep.record(0) < address(small.low));
  CHECK(mprotect(large.low, kStackSize, PROT_NONE) == 0);
  on_thread(
      [&] {
        const Registers stale{1, deep.record(0), deep.record(0)};
        CHECK_THAT(observe(Foreign::copy, stale).trace.stop, ==, Stop::unreadable);
        CHECK_THAT(observe(Foreign::cache, stale).trace.stop, ==, Stop::unreadable);
        if (const auto bounds = thread_stack()) CHECK_THAT(bounds->low, ==, address(small.low));
        expect_healthy_walk();
      },
      small);
}

}  // namespace
}  // namespace sigwalk::test
