// refresh(), as modules come and go and other code walks.

#include <sched.h>

#include <atomic>
#include <csetjmp>
#include <memory>

#include <sigwalk/sampler.h>

#include "tests/support/places.h"
#include "tests/tables/fixtures.h"
#include "tests/tables/heap.h"
#include "tests/tables/scratch.h"

namespace sigwalk::test {
namespace {

void load_and_unload(const char* name = Plugin::kFrameless) {
  {
    const Plugin plugin(name);
    refresh();
  }
  refresh();
}

SCENARIO(only_what_changed_is_redone) {
  const RefreshReport first = refresh();
  CHECK(!first.added.empty() && first.removed == 0);
  for (const ModuleReport& module : first.added) CHECK_THAT(module.damaged, ==, 0);
  CHECK(first.added[0].functions > 100 && first.added[0].table_bytes > 0);
  CHECK(refresh().added.empty());

  auto plugin = std::make_unique<Plugin>(Plugin::kFrameless);
  const RefreshReport loaded = refresh();
  CHECK(loaded.added.size() == 1 && loaded.removed == 0);
  CHECK(loaded.added[0].path.front() == '/');
  CHECK(loaded.added[0].path.find(Plugin::kFrameless) != std::string::npos);
  plugin->expect_trace_through();

  const std::uintptr_t function = start_of(plugin->symbol());
  plugin.reset();
  const RefreshReport unloaded = refresh();
  CHECK(unloaded.added.empty() && unloaded.removed == 1);
  CHECK(rule_in_tables(function) == ShortRule::kNone);
}

SCENARIO(refresh_replaces_what_walks_had_read) {
  refresh();
  const Plugin plugin(Plugin::kFrameless);
  plugin.symbol()([] { trace(); });
  refresh();
  plugin.expect_trace_through();
}

// Neither has a build id, and the second is likely to get the first one's address.
SCENARIO(module_rebuilt_under_the_same_name_is_read_again) {
  if (is_static()) skip("a static program loads no modules");
  refresh();
  const ScratchFile file("plugin.so");
  for (const char* name : {Plugin::kFramed, Plugin::kFrameless}) {
    file.copy_from(beside_program(name));
    const Plugin plugin(file.path());
    CHECK_THAT(refresh().added.size(), ==, 1);
    plugin.expect_trace_through();
  }
}

SCENARIO_ONCE(memory_is_flat_over_loads_and_unloads) {
  skip_if_sanitized(kOwnHeap);
  load_and_unload();
  const std::size_t blocks = live_blocks();
  const std::size_t bytes = live_bytes();
  for (int cycle = 0; cycle < (is_emulated() ? 200 : 10'000); ++cycle) {
    load_and_unload();
    CHECK_THAT(trace().trace.stop, ==, Stop::root);
  }
  CHECK_THAT(live_blocks(), ==, blocks);
  CHECK_THAT(live_bytes(), <=, bytes + 16 * blocks);  // malloc rounds as it likes.
}

SCENARIO(destroyed_tables_are_freed) {
  skip_if_sanitized(kOwnHeap);
  CHECK(!UnwindTables().refresh().error);
  const std::size_t blocks = live_blocks();
  CHECK_THAT(blocks, <, 10);
  CHECK(!UnwindTables().refresh().added.empty());
  CHECK_THAT(live_blocks(), ==, blocks);
}

SCENARIO(failed_allocation_leaves_the_tables_as_they_were) {
  skip_if_sanitized(kOwnHeap);
  fail_allocation(1);
  CHECK(tables.refresh().error == std::errc::not_enough_memory);
  refresh();
  const Plugin plugin(Plugin::kFramed);
  for (int nth = 1;; ++nth) {
    const std::size_t blocks = live_blocks();
    fail_allocation(nth);
    const RefreshReport report = tables.refresh();
    fail_allocation(0);
    plugin.expect_trace_through();
    const bool has_rule = rule_in_tables(start_of(plugin.symbol())) != ShortRule::kNone;
    if (!report.error) return CHECK(nth > 10 && report.added.size() == 1 && has_rule);
    CHECK(report.error == std::errc::not_enough_memory && report.added.empty() && !has_rule);
    CHECK_THAT(live_blocks(), ==, blocks);
  }
}

SCENARIO_ONCE(walk_interrupts_refresh_at_every_instruction) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  load_and_unload();
  const Plugin plugin(Plugin::kFrameless);
  Chain chain(2);
  chain.run([&] {
    single_step([] { CHECK_THAT(refresh().added.size(), ==, 1); },
                [&] { CHECK(is_complete(trace(interrupted()), chain)); });
  });
  plugin.expect_trace_through();
}

// PINNED. The handler stands in for another thread: a walk holds no lock.
SCENARIO_ONCE(refresh_interrupts_a_walk) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  load_and_unload();
  std::unique_ptr<Plugin> plugin;
  int steps = 0;
  const auto replace_tables = [&] {
    if (++steps % 29 != 0) return;
    const int error = errno;
    plugin = plugin ? nullptr : std::make_unique<Plugin>(Plugin::kFrameless);
    refresh();
    errno = error;
  };
  Chain chain(2);
  chain.run([&] { single_step([&] { expect_complete(chain); }, replace_tables); });
  CHECK_THAT(steps, >, 1000);
}

SCENARIO_ONCE(siglongjmp_out_of_a_walk_keeps_one_snapshot_at_most) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  load_and_unload();
  const std::size_t blocks = live_blocks();
  const internal::Snapshot& snapshot = *internal::table_set_of(tables).current;
  sigjmp_buf exit;
  const auto leave_if_pinned = [&] {
    if (snapshot.pins != 0) siglongjmp(exit, 1);
  };
  if (sigsetjmp(exit, 1) == 0) single_step([] { trace(); }, leave_if_pinned);
  load_and_unload();
  const std::size_t with_pins = live_blocks();
  CHECK_THAT(with_pins, >, blocks);
  for (int cycle = 0; cycle < 20; ++cycle) load_and_unload();
  CHECK_THAT(live_blocks(), ==, with_pins);
  Chain chain;
  chain.run([&] { expect_complete(chain); });
}

SCENARIO(threads_walk_while_others_load_unload_and_refresh) {
  if (internal::arch::running_on_valgrind()) skip("Valgrind rereads symbols at each load");
  load_and_unload();
  const std::string paths[] = {beside_program(Plugin::kFramed), beside_program(Plugin::kFrameless)};
  std::atomic<int> loading{2};  // Only ends the walkers' loop.
  const auto keep_loading = [&](const std::string& path) {
    for (int cycle = 0; cycle < (is_emulated() ? 20 : 100); ++cycle) {
      const Plugin plugin(path.c_str());
      plugin.symbol()([] { trace(); });  // By the rules of what was here before, perhaps.
      refresh();
      Chain chain(2);
      chain.run([&] { plugin.symbol()([&] { expect_complete(chain); }); });
    }
    --loading;
  };
  const auto keep_walking = [&] {
    Chain chain;
    chain.run([&] {
      while (loading != 0) expect_complete(chain);
    });
  };
  const auto load_first = [&] { keep_loading(paths[0]); };
  const Thread threads[] = {Thread(keep_walking), Thread(keep_walking), Thread(load_first)};
  keep_loading(paths[1]);
}

// In a child, the loader's lock may be held for good.
SCENARIO_ONCE(child_of_a_fork_needs_no_lock_of_the_loaders) {
  skip_if_sanitized("a sanitizer's own locks stay held in the child");
  if (is_emulated()) skip("qemu-user cannot start a thread in such a child");
  const Plugin plugin(Plugin::kFrameless);
  const std::size_t modules = UnwindTables().refresh().added.size();
  const auto in_child = [&] {
    plugin.expect_trace_through();
    CHECK_THAT(refresh().added.size(), ==, modules);
    CHECK(refresh().added.empty() && rule_in_tables(start_of(plugin.symbol())) != ShortRule::kNone);
    plugin.expect_trace_through();
    Sampler sampler;
    CHECK(!sampler.start({}));
  };
  while_loader_is_locked([&] { CHECK_THAT(status_of_child(in_child), ==, 0); });
}

SCENARIO_ONCE(child_forked_during_a_refresh_can_refresh) {
  skip_if_sanitized("a sanitizer's own locks stay held in the child");
  if (is_emulated()) skip("qemu-user's own locks stay held in the child");
  refresh();
  std::atomic<int> refreshes{0};  // Both only pace the two loops.
  std::atomic<bool> is_done{false};
  const auto keep_refreshing = [&] {
    for (; !is_done; ++refreshes) {
      CHECK(!UnwindTables().refresh().error);
      usleep(1);  // The mutex is not fair.
    }
  };
  const Thread thread(keep_refreshing);
  for (int round = 0; round < 10; ++round) {
    for (const int before = refreshes; refreshes == before;) sched_yield();
    usleep(500);
    const auto in_child = [] {
      refresh();
      CHECK_THAT(trace().trace.stop, ==, Stop::root);
    };
    CHECK_THAT(status_of_child(in_child), ==, 0);
  }
  is_done = true;
}

}  // namespace
}  // namespace sigwalk::test
