// Seccomp filters that take process_vm_readv away.

#include <cerrno>

#include "tests/support/observe.h"
#include "tests/support/pages.h"
#include "tests/support/places.h"
#include "tests/support/seccomp.h"

namespace sigwalk::test {
namespace {

void expect_all_to_work() {
  const Region page = map(page_size());
  on_thread([] { expect_healthy_walk(Foreign::stop); });
  forget(nullptr, 0);
  Chain chain;
  chain.run([&] { expect_whole(chain, Foreign::stop); });
  put_record(page.low, address(page.high()), 0x1234);
  const Observed seen = observe(Foreign::copy, Registers{1, address(page.low), address(page.low)});
  CHECK_THAT(seen.trace.depth, ==, 2);
  CHECK_THAT(seen.trace.stop, ==, Stop::unreadable);
  char bytes[8];
  CHECK_THAT(safe_read(page.high() - 3, bytes, sizeof bytes), ==, 3);
  CHECK(is_readable(page.low, page.size) && !is_readable(page.high(), 1));
}

SCENARIO(refusal_before_or_after_the_first_walk_selects_the_fallback) {
  kill_on_system_call(SYS_reboot);  // Skips here, not in a child.
  for (const int error : {EPERM, EACCES, ENOSYS}) {
    for (const bool walk_first : {false, true}) {
      const auto sandboxed = [&] {
        if (walk_first) expect_healthy_walk();
        refuse_system_call(SYS_process_vm_readv, error);
        expect_all_to_work();
        CHECK_THAT(current_probe(), ==, Probe::rt_sigprocmask);
      };
      CHECK_THAT(status_of_child(sandboxed), ==, 0);
    }
  }
}

SCENARIO(lack_of_memory_does_not_change_the_probe) {
  const Probe chosen = current_probe();
  refuse_system_call(SYS_process_vm_readv, ENOMEM);
  expect_all_to_work();
  CHECK_THAT(current_probe(), ==, chosen);
}

SCENARIO(madvise_may_be_refused) {
  refuse_system_call(SYS_madvise, EPERM);
  expect_all_to_work();
}

SCENARIO(chosen_fallback_makes_no_trial_call) {
  kill_on_system_call(SYS_process_vm_readv);
  set_probe(Probe::rt_sigprocmask);
  expect_all_to_work();
}

SCENARIO(with_no_probe_at_all_walks_end_early) {
  refuse_system_call(SYS_process_vm_readv, EPERM);
  refuse_system_call(SYS_rt_sigprocmask, EPERM);
  const Trace trace = observe(Foreign::copy).trace;
  CHECK_THAT(trace.depth, ==, 1);
  CHECK_THAT(trace.stop, ==, Stop::unreadable);
}

// The promise GUEST too: there is no way here to install a handler, start a
// thread, open a file or map memory.
SCENARIO(only_the_documented_system_calls_are_made) {
  skip_if_sanitized("sanitizers make calls of their own");
  const Region foreign = map(page_size());
  Chain chain;
  if (current_probe() == Probe::process_vm_readv) {
    kill_on_all_system_calls_but({SYS_exit_group, SYS_write, SYS_gettid, SYS_getpid,
                                  SYS_rt_sigprocmask, SYS_process_vm_readv, SYS_madvise});
  } else {
    kill_on_all_system_calls_but(
        {SYS_exit_group, SYS_write, SYS_gettid, SYS_getpid, SYS_rt_sigprocmask});
  }
  chain.run([&] {
    for (const Foreign mode : kForeignModes) {
      expect_whole(chain, mode);
      observe(mode, Registers{1, address(foreign.low), address(foreign.low)});
    }
    char byte;
    CHECK(safe_read(foreign.low, &byte, 1) == 1 && is_readable(foreign.low, 1) && thread_stack());
    pass();
  });
}

}  // namespace
}  // namespace sigwalk::test
