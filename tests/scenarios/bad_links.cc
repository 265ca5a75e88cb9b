// The promise NO_FAULT, for links and registers that lead nowhere.

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>

#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"
#include "tests/support/random.h"

namespace sigwalk::test {
namespace {

SCENARIO(junk_links_end_the_chain) {
  const auto check = [] {
    Chain chain;
    void* const heap = std::calloc(1, 64);
    chain.run([&] {
      const std::uintptr_t last = chain.record(chain.depth() - 1);
      for (const Foreign foreign : kForeignModes) {
        for (const std::uintptr_t link :
             {0UL, 1UL, 0x30UL, 0xdeadbeefdeadbee0UL, 0x8000000000000000UL, ~7UL, ~15UL, ~0UL,
              last + 17, /* Cycles: */ last, chain.record(0)}) {
          CHECK_THAT(stop_at_link(chain, link, foreign), ==, Stop::end_of_chain);
        }
      }
      CHECK_THAT(stop_at_link(chain, address(heap)), ==, Stop::end_of_chain);
      CHECK_THAT(stop_at_link(chain, 0xf000000000000UL), ==, Stop::unreadable);
    });
    std::free(heap);
  };
  check();
  on_thread(check);
}

SCENARIO(return_address_0_is_no_frame) {
  std::uintptr_t records[4];
  put_record(records, address(records + 2), 0x1234);
  put_record(records + 2, address(records + 4), 0);
  const Observed seen = observe(Foreign::copy, Registers{1, address(records), address(records)});
  CHECK_THAT(seen.trace.depth, ==, 2);
  CHECK_THAT(seen.trace.stop, ==, Stop::end_of_chain);
}

SCENARIO(registers_that_are_all_alike_give_one_frame) {
  for (const Foreign foreign : kForeignModes) {
    for (const std::uintptr_t value : {0UL, 8UL, 4096UL, ~15UL, ~7UL, ~0UL}) {
      CHECK_THAT(observe(foreign, Registers{value, value, value, value}).trace.depth, ==, 1);
    }
  }
}

SCENARIO(interrupted_pc_0_is_a_frame) {
  Chain chain;
  chain.run([&] {
    const Observed seen = observe(Foreign::copy, Registers{0, chain.record(0), chain.record(0)});
    CHECK(seen.pcs[0] == nullptr);
    CHECK_THAT(chain.end_in(seen.pcs, seen.trace.depth), ==, chain.depth() + 1);
  });
}

void check_page_above_stack(BadPage kind) {
  const Region memory = map(kStackSize + 2 * page_size());
  const Region stack{memory.low, kStackSize};
  // Spoilt last, so that no other mapping fills an unmapped page.
  on_thread(
      [&] {
        Chain chain;
        spoil(stack.high(), kind);
        chain.run([&] {
          const std::uintptr_t page = address(stack.high());
          for (const std::uintptr_t link : {page, page + 64, /* Straddling: */ page - 8}) {
            for (const Foreign foreign : {Foreign::copy, Foreign::cache}) {
              // The kernel's copy ignores keys, and finds a return address of 0.
              const bool is_copied = foreign == Foreign::copy || link < page;
              const Stop stop = stop_at_link(chain, link, foreign);
              CHECK(stop == Stop::unreadable ||
                    (kind == BadPage::protection_key && is_copied && stop == Stop::end_of_chain));
            }
            if (thread_stack()) {
              CHECK_THAT(stop_at_link(chain, link, Foreign::stop), ==, Stop::unknown_stack);
            }
          }
        });
      },
      stack);
}

SCENARIO(link_to_unmapped_page) { check_page_above_stack(BadPage::unmapped); }
SCENARIO(link_to_page_without_access) { check_page_above_stack(BadPage::no_access); }
SCENARIO(link_to_guard_region) { check_page_above_stack(BadPage::guard_region); }
SCENARIO(link_past_end_of_file) { check_page_above_stack(BadPage::past_end_of_file); }
SCENARIO(link_to_page_with_protection_key) { check_page_above_stack(BadPage::protection_key); }

SCENARIO(junk_registers_give_a_trace) {
  const Region memory = map(3 * page_size());
  Random random(1);
  const std::uintptr_t landmarks[] = {0,
                                      address(memory.low),
                                      address(memory.low + page_size()),
                                      address(memory.high()),
                                      address(__builtin_frame_address(0)),
                                      thread_stack()->high,
                                      std::uintptr_t{1} << 47};
  const auto junk = [&] {
    if (random() % 8 == 0) return random();
    return landmarks[random() % 7] + (random() % 64 - 32) * (random() % 8 == 0 ? 1 : 8);
  };
  for (char* word = memory.low; word < memory.high(); word += 16) put_record(word, junk(), junk());
  spoil(memory.low + page_size(), BadPage::no_access);
  for (int i = 0; i < 6000; ++i) {
    const Registers start{junk(), junk(), junk(), junk(), i % 2 == 0};
    const Trace trace = observe(kForeignModes[i % 3], start).trace;
    CHECK_THAT(trace.depth, >=, 1);
    CHECK_THAT(trace.stop, !=, Stop::root);
  }
}

// The visitor stands in for another thread, and takes the memory away in mid-walk.
void check_revocation_in_mid_walk(bool registered) {
  const Region stack = map(64 * page_size());
  for (char* at = stack.low; at < stack.high(); at += 512) put_record(at, address(at + 512), 1);
  StackRegistration registration(stack.low, registered ? stack.size : 0);
  std::size_t frames = 0;
  const Trace trace = walk(Registers{1, address(stack.low), address(stack.low)}, [&](const Frame&) {
    if (++frames != 3) return;
    registration = {};
    CHECK(munmap(stack.low, stack.size) == 0);
  });
  CHECK_THAT(trace.depth, >=, 3);
  CHECK_THAT(trace.stop, ==, Stop::unreadable);
}

SCENARIO(foreign_memory_may_be_unmapped_in_mid_walk) { check_revocation_in_mid_walk(false); }
SCENARIO(another_fiber_may_be_freed_in_mid_walk) { check_revocation_in_mid_walk(true); }

SCENARIO(stack_pointer_in_a_registered_guard_page) {
  const Region stack = map(4 * page_size());
  spoil(stack.low, BadPage::no_access);
  const StackRegistration registration(stack.low, stack.size);
  const Registers start{1, address(stack.low + 64), address(stack.low + 128)};
  CHECK_THAT(observe(Foreign::copy, start).trace.stop, ==, Stop::unreadable);
  CHECK_THAT(observe(Foreign::cache, start).trace.stop, ==, Stop::unreadable);
  CHECK_THAT(observe(Foreign::stop, start).trace.stop, ==, Stop::unknown_stack);
}

}  // namespace
}  // namespace sigwalk::test
