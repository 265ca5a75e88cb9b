// The promises of docs/design.md, for walks by rules and write_trace(). check_symbols.sh
// shows that they call nothing that could allocate or lock.

#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>

#include <cstdio>
#include <utility>
#include <vector>

#include <sigwalk/stack_registration.h>

#include "tests/support/places.h"
#include "tests/support/random.h"
#include "tests/support/seccomp.h"
#include "tests/support/stack_use.h"
#include "tests/tables/fixtures.h"

namespace sigwalk::test {
namespace {

// A pc for each distinct short rule of the module that holds `inside`, and for each long one.
void add_pc_for_each_rule(const UnwindTables& listing, std::uintptr_t inside,
                          std::vector<std::uintptr_t>& pcs) {
  const internal::Pin pin(internal::table_set_of(listing));
  const internal::RuleTable& table = pin.module_at(inside)->table;
  std::vector<char> is_taken(1 << 16);
  for (std::size_t page = 0; table.code.contains(table.code.low + page * 4096); ++page) {
    for (std::size_t i = table.first_rows[page]; i < table.first_rows[page + 1]; ++i) {
      const auto [offset, rule] = table.rows[i];
      // Rule 0 is none, which calls for a guess.
      const bool is_wanted =
          table.rules[rule].bits == ShortRule::kLong || (rule == 0 && i % 64 == 0);
      if (!std::exchange(is_taken[rule], true) || is_wanted)
        pcs.push_back(table.code.low + page * 4096 + offset);
    }
  }
}

// Values that real rules will follow: into code, along a stack, and off its ends.
class Junk {
 public:
  explicit Junk(Region stack) : stack_(stack) {
    UnwindTables listing;
    CHECK(!listing.refresh().error);
    add_pc_for_each_rule(listing, start_of(refresh), pcs_);
    if (!is_static())
      add_pc_for_each_rule(listing, getauxval(AT_BASE), pcs_);  // Has the lazy resolver.
    Observed seen{};
    in_handler([&] { seen = trace(); });
    // The trampoline, libc and the root.
    for (std::size_t i = 0; i < seen.trace.depth; ++i) {
      pcs_.insert(pcs_.end(), 8, address(seen.pcs[i]) - 1);
    }
    add_pc_for_each_rule(listing, address(seen.pcs[seen.trace.depth - 2]), pcs_);
  }

  std::uintptr_t pc() { return pcs_[random_() % pcs_.size()] + 1; }
  std::uintptr_t place() { return address(stack_.low) + random_() % (stack_.size + 512) / 8 * 8; }

  std::uintptr_t word() {
    const std::uint64_t kind = random_() % 16;
    if (kind == 0) return random_() >> random_() % 64;
    if (kind == 1) return 0 - random_() % 64;
    return kind < 6 ? place() : pc();
  }

  void fill(void* memory, std::size_t size) {
    for (std::size_t i = 0; i < size / 8; ++i) static_cast<std::uintptr_t*>(memory)[i] = word();
  }

  void fill(ucontext_t& context) {
    auto* const words = reinterpret_cast<std::uintptr_t*>(&context);
    for (std::size_t i = 0; i < internal::arch::kContextPc / 8; ++i) {
      words[i] = random_() % 4 != 0 ? place() : word();
    }
    words[internal::arch::kContextPc / 8] = pc();
  }

 private:
  Region stack_;
  Random random_{3};
  std::vector<std::uintptr_t> pcs_;
};

void walk_junk(Region stack) {
  Junk junk(stack);
  const int sink = open("/dev/null", O_WRONLY);
  std::size_t frames = 0;
  constexpr int kRounds = 1500;
  for (int round = 0; round < kRounds; ++round) {
    if (round % 100 == 0) junk.fill(stack.low, stack.size);
    const Options options{0, round % 8 == 0 ? Foreign::stop : Foreign::copy};
    const Registers start{round % 4 ? junk.pc() : junk.word(),
                          round % 5 ? junk.place() : junk.word(), junk.word(), junk.word(),
                          round % 3 == 0};
    const auto go_on = [](const Frame&) { return true; };
    frames += table_walker.visit(tables, start, go_on, options).depth;

    ucontext_t context{};
    junk.fill(context);
    CHECK_THAT(trace(context, options.foreign).trace.depth, >=, 1);
    if (round % 10 == 0) CHECK(table_walker.write_from_context(sink, tables, context, 9, options));
  }
  CHECK_THAT(frames, >, 3 * kRounds / 2);
}

SCENARIO(junk_on_a_foreign_stack_neither_faults_nor_loops) {
  if (internal::arch::running_on_valgrind()) skip("Memcheck reports the probes of junk");
  choose_rules();
  walk_junk(map(page_size()));
}

// Here the hot loop loads in place, up to an unreadable page.
SCENARIO(junk_on_a_live_stack_neither_faults_nor_loops) {
  if (internal::arch::running_on_valgrind()) skip("Memcheck reports the probes of junk");
  choose_rules();
  const Region stack = map(kStackSize);
  const StackRegistration registration(stack.low, stack.size);
  on_fiber({stack.low, stack.size - 4096}, [&] { walk_junk({stack.high() - 4096, 4096}); });
}

SCENARIO(warm_table_walk_makes_no_call) {
  skip_if_sanitized("sanitizers make calls of their own");
  choose_rules();
  SystemCallCounter counter;
  Chain chain(64);
  const auto check = [&] {
    const auto walk_both_ways = [&] {
      expect_complete(chain);
      expect_complete(chain, interrupted());
    };
    int calls = 0;
    for (int round = 0; round < 2; ++round) calls = counter.count(walk_both_ways);
    CHECK_THAT(calls, ==, 0);
  };
  chain.run([&] { in_handler(check); });
  if (is_static()) return;
  const Plugin plugin(Plugin::kFrameless);
  refresh();
  chain.run([&] { plugin.symbol()([&] { in_handler(check); }); });
}

SCENARIO(first_walk_and_report_take_nothing_from_the_process) {
  skip_if_sanitized("sanitizers make calls of their own");
  choose_rules();
  const int sink = open("/dev/null", O_WRONLY);
  Chain chain;
  chain.run([&] {
    const std::size_t allocated = mallinfo2().uordblks;
    kill_on_all_system_calls_but({SYS_process_vm_readv, SYS_rt_sigprocmask, SYS_madvise, SYS_gettid,
                                  SYS_getpid, SYS_write, SYS_readlinkat, SYS_exit_group});
    expect_complete(chain);
    errno = EDOM;
    CHECK(table_walker.write_from_here(sink, tables, 256, {}));
    CHECK(!table_walker.write_from_here(-1, tables, 256, {}));
    CHECK_THAT(errno, ==, EDOM);
    CHECK_THAT(mallinfo2().uordblks, ==, allocated);
    pass();
  });
}

// Each form of walk is the first of a process, in a handler, so that it crosses a
// signal frame and leaves an alternate stack.
void expect_small_first_walks(const Walker& walker) {
  static void* pcs[256];
  const int sink = open("/dev/null", O_WRONLY);
  const Registers nowhere{8 << 10, address(map(page_size()).low)};
  std::size_t& most = *reinterpret_cast<std::size_t*>(
      mmap(nullptr, sizeof most, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  const auto measure = [&](Callback walk) {
    const auto on_signal = [&] { most = internal::greater(most, stack_used_by(walk)); };
    const auto run = [&] { Chain(4, 5000).run([&] { in_handler(on_signal); }); };
    const auto on_alternate_stack = [&] {
      use_alternate_stack(map(kStackSize));
      run();
    };
    CHECK_THAT(status_of_child(on_alternate_stack), ==, 0);
    CHECK_THAT(status_of_child([&] { on_thread(run); }), ==, 0);
    CHECK_THAT(status_of_child([&] { on_fiber(map(kStackSize), run); }), ==, 0);
  };
  walker.set_probe(current_probe());
  for (const Options options : {Options{}, Options{1, Foreign::cache}}) {
    measure([&] { walker.from_here(tables, pcs, 256, options); });
    measure([&] { walker.from_registers(tables, nowhere, pcs, 256, options); });
    measure([&] { walker.write_from_here(sink, tables, 256, options); });
    measure([&] { walker.write_from_context(sink, tables, interrupted(), 256, options); });
  }

  // Junk takes the rare paths, and after forget() each read takes the longest.
  const Region stack = map(page_size());
  Junk junk(stack);
  ucontext_t context{};
  for (int round = 0; round < (is_emulated() ? 300 : 2000); ++round) {
    if (round % 20 == 0) junk.fill(stack.low, stack.size);
    junk.fill(context);
    walker.forget(nullptr, 0);
    const auto report = [&] {
      walker.write_from_context(sink, tables, context, 4, {1, Foreign::cache});
    };
    most = internal::greater(most, stack_used_by(report));
  }
  dprintf(STDOUT_FILENO, "at most %zu bytes of stack\n", most);
  CHECK_THAT(most, <=, kStackBudgetOfRules);
}

SCENARIO(first_table_walk_is_small) {
  skip_if_sanitized("sanitizers enlarge frames");
  choose_rules();
  expect_small_first_walks(table_walker);
}

SCENARIO(first_table_walk_in_a_shared_object_is_small) {
  skip_if_sanitized("sanitizers enlarge frames");
  const Plugin module("libtable_walker.so");
  choose_rules();
  expect_small_first_walks(*module.symbol<const Walker>("table_walker"));
}

SCENARIO(table_walk_interrupts_a_table_walk_at_every_instruction) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  choose_rules();
  Chain chain(2);
  chain.run([&] {
    single_step([&] { expect_complete(chain); }, [&] { CHECK(is_complete(trace(), chain)); });
  });
}

}  // namespace
}  // namespace sigwalk::test
