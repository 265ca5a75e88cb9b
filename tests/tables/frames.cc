// Each kind of frame. This file is compiled without frame pointers.

#include <sys/mman.h>

#include <cstdlib>

#include <sigwalk/stack_registration.h>

#include "tests/support/places.h"
#include "tests/tables/fixtures.h"

namespace sigwalk::test {
namespace {

// qsort keeps no frame pointer.
void under_libc(Callback body) {
  const Callback* items[] = {&body, &body};
  std::qsort(items, 2, sizeof(void*), [](const void* item, const void*) {
    (**static_cast<const Callback* const*>(item))();
    return 0;
  });
}

SCENARIO(traces_reach_the_root_through_libc) {
  choose_rules();
  const auto check = [] {
    Chain chain;
    chain.run([&] {
      under_libc([&] {
        for (const Foreign foreign : {Foreign::copy, Foreign::cache, Foreign::stop}) {
          expect_complete(chain, foreign);
        }
      });
    });
  };
  check();
  on_thread(check);
}

SCENARIO(skip_capacity_and_visitors_work_as_without_tables) {
  choose_rules();
  Chain chain;
  chain.run([&] {
    in_handler([&] {
      const Observed whole = trace(interrupted());
      void* pcs[3];
      const Trace part = table_walker.from_context(tables, interrupted(), pcs, 3, {2});
      CHECK(part.depth == 3 && part.stop == Stop::buffer_full);
      CHECK(std::memcmp(pcs, whole.pcs + 2, sizeof pcs) == 0);
      const auto is_first = [](const Frame& frame) { return !frame.pc_is_return_address; };
      const Trace visited =
          table_walker.visit(tables, internal::arch::registers_of(interrupted()), is_first, {});
      CHECK(visited.depth == 2 && visited.stop == Stop::visitor);
    });
  });
}

void* volatile returns_to;

[[gnu::noinline]] void leaf(std::size_t) { returns_to = __builtin_return_address(0); }

[[gnu::noinline]] void large_frame(std::size_t size) {
  volatile char area[100'000];
  area[size] = 0;
  leaf(static_cast<std::size_t>(area[size]));
  returns_to = __builtin_return_address(0);
}

// GCC keeps the caller's stack pointer in a register, and then on the stack.
[[gnu::noinline]] void realigned(std::size_t size) {
  alignas(128) char area[128];
  asm volatile("" : : "r"(area), "r"(__builtin_alloca(size)) : "memory");
  leaf(size);
  returns_to = __builtin_return_address(0);
}

// Returns whether any of its rules was indirect.
bool check_each_instruction_of(void (*function)(std::size_t)) {
  void (*volatile const opaque)(std::size_t) = function;
  void* caller = nullptr;
  bool is_indirect = false;
  Chain chain(2);
  const auto at_step = [&] {
    const Observed seen = trace(interrupted());
    CHECK(is_complete(seen, chain));
    if (function_at(pc_of(interrupted())) != start_of(function)) return;
    CHECK(caller == nullptr || caller == seen.pcs[1]);
    caller = seen.pcs[1];
    is_indirect |= rule_on_demand(pc_of(interrupted())) == ShortRule::kLong;
  };
  chain.run([&] {
    for (int round = 0; round < 2; ++round) single_step([&] { opaque(40); }, at_step);
  });
  CHECK(caller == returns_to);
  return is_indirect;
}

SCENARIO(each_instruction_of_leaves_prologues_and_epilogues) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  choose_rules();
  check_each_instruction_of(leaf);
  check_each_instruction_of(large_frame);
  [[maybe_unused]] const bool is_indirect = check_each_instruction_of(realigned);
#ifndef __clang__
  CHECK(is_indirect);
#endif
}

SCENARIO(each_instruction_of_stubs_that_have_no_rules) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  const Plugin plugin(Plugin::kFrameless);
  auto* const function = plugin.symbol<void()>("call_through_stub");
  choose_rules();
  int in_stubs = 0;
  Chain chain(2);
  chain.run([&] {
    single_step([&] { function(); },
                [&] {
                  expect_complete(chain, interrupted());
                  if (function_at(pc_of(interrupted())) != 0) return;
                  CHECK_THAT(frames_in(function, trace(interrupted())), ==, 1);
                  ++in_stubs;
                });
  });
  if (in_stubs == 0) skip("this linker gives its stubs rules");
  CHECK_THAT(in_stubs, >=, 5);
}

// On x86-64 its frame is based on rbx, and on aarch64 its rules are wrong.
SCENARIO(trace_crosses_the_lazy_resolver) {
  const Plugin plugin(Plugin::kFrameless);
  choose_rules();
  plugin.expect_trace_through("call_back_while_binding");
}

[[gnu::noinline]] void interrupt(int signal) {
  interrupt_here(signal);
  no_tail_call();
}

// The kernel's frame is crossed at the trampoline's first instruction and at its last.
void check_inside_trampoline(const Chain& chain) {
  const Observed seen = trace();
  std::size_t index = 1;
  while (index < seen.trace.depth && address(seen.pcs[index]) != pc_of(interrupted())) ++index;
  CHECK_THAT(index, <, seen.trace.depth);
  for (const std::uintptr_t offset : {0U, kIsAarch64 ? 4U : 7U}) {
    const Registers start{address(seen.pcs[index - 1]) + offset,
                          address(&interrupted()) - internal::arch::kContextFromSp};
    expect_complete(chain, start);
    CHECK_THAT(trace(start).pcs[1], ==, seen.pcs[index]);
  }
}

void check_nested_signals(Region alternate) {
  use_alternate_stack(alternate);
  Chain outer;
  Chain inner(4);
  volatile bool handled = false;
  const auto second = [&] {
    for (const Chain* chain : {&outer, &inner}) {
      expect_complete(*chain);
      expect_complete(*chain, interrupted());
    }
    CHECK_THAT(frames_in(interrupt, trace()), ==, 2);
    CHECK_THAT(frames_in(interrupt, trace(interrupted())), ==, 2);
    handled = true;
  };
  const auto first = [&] {
    CHECK_THAT(frames_in(interrupt, trace()), ==, 1);
    check_inside_trampoline(outer);
    inner.run([] { under_libc([] { interrupt(SIGBUS); }); });
  };
  handle(SIGILL, first);
  handle(SIGBUS, second);
  outer.run([] { under_libc([] { interrupt(SIGILL); }); });
  CHECK(handled);
  use_alternate_stack({});
}

SCENARIO(interrupted_functions_appear_once) {
  if (is_thread_sanitized()) skip("ThreadSanitizer blocks all signals in a handler");
  choose_rules();
  on_thread([] { check_nested_signals({}); });
  check_nested_signals(map(kStackSize));
  for (const std::size_t alternate_at : {std::size_t{0}, kStackSize}) {
    char* const both = map(2 * kStackSize).low;
    on_thread(
        [&] {
          check_nested_signals({both + alternate_at, kStackSize});
        },
        {both + kStackSize - alternate_at, kStackSize});
  }
}

[[gnu::noinline]] void call(void (*function)()) {
  asm("" : "+r"(function));  // The compiler must not see that it is null.
  function();
  no_tail_call();
}

void check_call_to(std::uintptr_t target) {
  if (internal::arch::running_on_valgrind()) skip("Memcheck reports the jump");
  choose_rules();
  Chain chain;
  const auto on_fault = [&] {
    expect_unproven(chain);
    expect_unproven(chain, interrupted());
    const Observed seen = trace(interrupted());
    CHECK_THAT(address(seen.pcs[0]), ==, target);
    CHECK_THAT(function_at(address(seen.pcs[1]) - 1), ==, start_of(call));
    pass();
  };
  handle(SIGSEGV, on_fault);
  chain.run([&] { call(reinterpret_cast<void (*)()>(target)); });
  CHECK(false);
}

SCENARIO(call_through_a_null_pointer) { check_call_to(0); }
// An empty word of the rule cache matches these.
SCENARIO(call_through_a_small_number) { check_call_to(kIsAarch64 ? 0x8000 : 0x1003); }
SCENARIO(call_into_unreadable_memory) { check_call_to(address(map(page_size()).high())); }

// Makes a frame record, and calls its second argument with its first.
using Generated = void(const Callback*, void (*)(const Callback*));

Generated* generate_code() {
  // push %rbp; mov %rsp, %rbp; call *%rsi; pop %rbp; ret
  constexpr std::uint32_t kX86[4] = {0xe5894855, 0xc35dd6ff};
  // stp x29, x30, [sp, #-48]!; mov x29, sp; blr x1; ldp x29, x30, [sp], #48; ret
  constexpr std::uint32_t kAarch64[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0020, 0xa8c37bfd, 0xd65f03c0};
  const Region page = map(page_size());
  std::memcpy(page.low, kIsAarch64 ? kAarch64 : kX86, kIsAarch64 ? sizeof kAarch64 : sizeof kX86);
  CHECK(mprotect(page.low, page.size, PROT_READ | PROT_EXEC) == 0);
  __builtin___clear_cache(page.low, page.high());
  return reinterpret_cast<Generated*>(page.low);
}

SCENARIO(generated_code_is_crossed_by_frame_pointer) {
  choose_rules();
  Generated* const generated = generate_code();
  Chain chain;
  const auto check = [&] {
    expect_unproven(chain);
    const Observed seen = trace();
    int count = 0;
    for (std::size_t i = 0; i < seen.trace.depth; ++i) {
      count += address(seen.pcs[i]) - start_of(generated) < page_size();
    }
    CHECK_THAT(count, ==, 1);
  };
  const Callback callback(check);
  chain.run([&] {
    under_libc([&] { generated(&callback, [](const Callback* body) { under_libc(*body); }); });
  });
}

SCENARIO(module_loaded_since_the_refresh_is_read_on_demand) {
  choose_rules();
  const Plugin plugin(Plugin::kFrameless);
  plugin.expect_trace_through();
}

SCENARIO(return_address_0_ends_a_warm_trace_as_it_does_a_cold_one) {
  static const UnwindTables none;
  auto* const words = static_cast<std::uintptr_t*>(__builtin_alloca(32));
  put_record(words, 0x1234, 0x1234);
  put_record(words + 2, 0, 0);
  const Registers start{address(map(page_size()).low + 64), address(words), address(words + 2),
                        0x1234};
  for (int round = 0; round < 3; ++round) {
    void* pcs[4];
    CHECK_THAT(unwind(none, start, pcs, 4).depth, ==, 1);
  }
}

SCENARIO(fiber_trace_stays_on_the_fiber) {
  choose_rules();
  const Region stack = map(kStackSize);
  Chain creator;
  Chain chain;
  const auto check = [&](Foreign foreign) {
    const Observed seen = trace(foreign);
    CHECK(chain.is_in(seen) && !creator.is_in(seen));
    const std::uint64_t last = rule_on_demand(address(seen.pcs[seen.trace.depth - 1]) - 1);
    CHECK_THAT(seen.trace.stop, ==, last == ShortRule::kRoot ? Stop::root : Stop::end_of_chain);
  };
  const auto check_all = [&] {
    for (const Foreign foreign : {Foreign::copy, Foreign::cache, Foreign::cache}) check(foreign);
    in_handler([&] { check(Foreign::copy); });
    CHECK_THAT(trace(Foreign::stop).trace.stop, ==, Stop::unknown_stack);
    const StackRegistration registration(stack.low, stack.size);
    CHECK(chain.is_in(trace(Foreign::stop)));
    check(Foreign::copy);
  };
  creator.run([&] { on_fiber(stack, [&] { chain.run([&] { under_libc(check_all); }); }); });
}

}  // namespace
}  // namespace sigwalk::test
