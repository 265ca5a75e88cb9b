// The forms of `exact`, and the places where its very first call may come.

#include <fcntl.h>

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include <sigwalk/crash_report.h>

#include "tests/exact/fixtures.h"
#include "tests/support/places.h"
#include "tests/support/seccomp.h"

namespace sigwalk::test {
namespace {

SCENARIO(all_forms_give_the_same_frames) {
  skip_if_handlers_are_wrapped();
  Chain chain;
  const auto check = [&] {
    const Registers registers = internal::arch::registers_of(interrupted());
    expect_trace(chain, healthy_stop());
    expect_trace(chain, healthy_stop(), interrupted());
    expect_trace(chain, healthy_stop(), registers);

    Observed visited;
    std::size_t depth = 0;
    const auto add = [&](const Frame& frame) { visited.pcs[depth++] = frame.pc; };
    const auto expect_all = [&](Trace result) {
      visited.trace = result;
      CHECK(chain.is_in(visited) && result.depth == depth && result.stop == healthy_stop());
      depth = 0;
    };
    expect_all(walk(exact, add));
    expect_all(walk(exact, interrupted(), add));
    expect_all(walk(exact, registers, add));
    CHECK(std::memcmp(visited.pcs, trace(interrupted()).pcs, visited.trace.depth * 8) == 0);
  };
  chain.run([&] { in_handler(check); });
  on_thread([&] { chain.run([&] { in_handler(check); }); });
}

// In a process of its own, so that the scenarios still make the first walks of theirs.
const int status_before_main = status_of_child([] {
  Chain chain;
  chain.run([&] { CHECK(chain.is_in(trace())); });
});

SCENARIO_ONCE(first_walk_in_a_constructor) { CHECK_THAT(status_before_main, ==, 0); }

SCENARIO(first_walk_while_the_loader_is_locked) {
  Chain chain;
  const auto check = [&] { chain.run([&] { expect_trace(chain, healthy_stop()); }); };
  while_loader_is_locked([&] {
    if (!is_thread_sanitized()) CHECK_THAT(status_of_child(check), ==, 0);
    check();
  });
}

SCENARIO(first_walk_makes_only_the_listed_system_calls) {
  skip_if_sanitized("sanitizers make calls of their own");
  Chain chain;
  const Stop stop = healthy_stop();
  chain.run([&] {
    kill_on_all_system_calls_but({SYS_process_vm_readv, SYS_rt_sigprocmask, SYS_madvise, SYS_gettid,
                                  SYS_getpid, SYS_exit_group});
    expect_trace(chain, stop);
    pass();
  });
}

SCENARIO_ONCE(walk_starts_in_the_vdso) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  const std::uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
  if (vdso == 0) skip("there is no vDSO");
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  int in_vdso = 0;
  Chain chain;
  const auto check = [&] {
    if (internal::arch::registers_of(interrupted()).pc - vdso >= 2 * page_size()) return;
    ++in_vdso;
    expect_trace(chain, healthy_stop(), interrupted());
  };
  chain.run([&] { single_step([&] { clock_gettime(CLOCK_MONOTONIC, &now); }, check); });
  CHECK_THAT(in_vdso, >, 5);
}

// Each round is the first walk of a process, so what it leaves half done has never been whole.
SCENARIO_ONCE(first_walk_survives_a_jump_and_a_walk_at_any_instruction) {
  skip_if_sanitized("a sanitizer's own code cannot be interrupted");
  if (kIsAarch64) skip("only x86-64 lets a thread single-step itself");
  Chain chain(2);
  const Stop stop = healthy_stop();
  for (int last = 1; last < 20'000; last += 1 + last / 4) {
    const auto run = [&] {
      sigjmp_buf exit;
      int steps = 0;
      const auto at_step = [&] {
        if (++steps != last) return;
        if (last % 2 == 0) siglongjmp(exit, 1);
        expect_trace(chain, stop, interrupted());
        stop_stepping();
      };
      const auto walk_once = [&] { CHECK(chain.is_in(trace())); };
      if (sigsetjmp(exit, 1) == 0) single_step(walk_once, at_step);
      expect_trace(chain, stop);
    };
    CHECK_THAT(status_of_child([&] { chain.run(run); }), ==, 0);
  }
}

// It asks for the vDSO, of which there is none under an emulator.
SCENARIO(pc_outside_all_modules_ends_the_chain) {
  const std::uintptr_t nowhere = address(map(page_size()).low);
  CHECK_THAT(trace(Registers{nowhere + 64, nowhere}).trace.stop, ==, Stop::end_of_chain);
}

SCENARIO_ONCE(report_names_the_program) {
  char path[4096];
  CHECK(realpath(beside_program(program_invocation_short_name), path) != nullptr);
  int ends[2];
  CHECK(pipe(ends) == 0 && write_trace(ends[1], 1));
  char line[4096] = {};
  CHECK(read(ends[0], line, sizeof line - 1) > 0);
  *std::strchr(line, ' ') = '\0';
  char resolved[4096];
  CHECK(line[0] == '/' && realpath(line, resolved) != nullptr && std::strcmp(resolved, path) == 0);
}

SCENARIO_ONCE(program_started_by_its_loader_is_walked_and_named) {
  skip_if_sanitized("a sanitizer's runtime must be loaded first");
  if (is_static() || is_emulated()) skip("there is no loader to run");
  const internal::Range interpreter = internal::program_image().find_segment(PT_INTERP);
  const auto* const loader = static_cast<const char*>(internal::pointer_to(interpreter.low));
  const char* const program = beside_program(program_invocation_short_name);
  for (const char* scenario : {"report_names_the_program", "all_forms_give", "is_followed_as"}) {
    const auto run = [&] {
      dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
      execl(loader, loader, program, scenario, nullptr);
      CHECK(false);
    };
    CHECK_THAT(status_of_child(run), ==, 0);
  }
}

}  // namespace
}  // namespace sigwalk::test
