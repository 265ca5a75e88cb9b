"""GUEST: what works alone works under `record`. It is sampled, or the summary says why."""

import re
import subprocess
import unittest
from pathlib import Path
from typing import Any

from recording import AGENT, AWKWARD, BUILT, BURN, PLUGIN, WORKLOAD, RecordTest, output_of


class Guest(RecordTest):
    def assert_unharmed(self, *command: str, **how: Any) -> str:
        """Returns the summary."""
        alone = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL,
                               **{key: how[key] for key in how if key != "tool"})
        if alone.returncode != 0:
            self.skipTest(f"it does not work alone here: {alone.stderr!r}")
        summary = self.record(*command, stdin=subprocess.DEVNULL, **how)
        self.assertEqual(self.stdout, alone.stdout)
        self.assertRegex(summary.removeprefix(alone.stderr.decode()), r"^( *[\d.]+%|sigwalk:) ")
        return summary

    def assert_sampled(self, *cases: str) -> None:
        for case in cases:
            with self.subTest(case):
                self.assertNotIn("not sampled", self.assert_unharmed(AWKWARD, case))
                self.assert_time("burn", 100)

    def assert_stands_aside(self, reason: str, *command: str, **how: Any) -> None:
        self.assertRegex(self.assert_unharmed(*command, **how),
                         rf"not sampled: \w+ \(process \d+\) .*{reason}")

    def test_cancellation_and_fork(self) -> None:
        for case in "cancel", "fork_in_handler", "fork_beside_dlopen":
            with self.subTest(case):
                self.assert_unharmed(AWKWARD, case)

    def test_threads(self) -> None:
        self.assert_sampled("thread_count", "c11_thread", "notification_thread")
        self.assert_unharmed(f"{BUILT}/record_thread_wrapper")

    def test_thousands_of_threads(self) -> None:
        self.assert_stands_aside("over 4,096 threads", AWKWARD, "many_threads")

    def test_descriptors(self) -> None:
        self.assert_sampled("descriptors")
        self.assert_unharmed("bash", "-c", "exec 512>f; echo hi >&512; cat f")

    def test_signals(self) -> None:
        self.assert_sampled("signalfd_urgent", "signalfd_all", "own_handlers", "reset_handlers",
                            "signal_state", "big_urgent_handler", "block_harmless_signals")
        for case in "signalfd_in_handler", "unblock_one_at_a_time":
            self.assert_unharmed(AWKWARD, case)
        for case in "signalfd_both", "big_handlers", "wait_beside_idle_threads":
            self.assert_stands_aside("both SIGURG and SIGWINCH", AWKWARD, case)
        for function in "sigset", "sysv_signal", "bsd_signal", "ssignal":
            self.assert_unharmed(AWKWARD, "old_handler_functions", function)
        self.assert_unharmed(AWKWARD, "signal_own_group", start_new_session=True)

    def test_stacks(self) -> None:
        self.assert_sampled("tight_alternate_stack", "tiny_coroutine", "alternate_stack_in_tls")
        self.assert_unharmed(AWKWARD, "raw_thread")
        for case in "tiny_alternate_stack", "abandoned_alternate_stack", "shared_alternate_stack":
            self.assert_stands_aside("alternate signal stack", AWKWARD, case)

    def test_handlers_that_do_not_just_return(self) -> None:
        for way in "siglongjmp", "checked", "setcontext", "swapcontext", "sigmask":
            with self.subTest(way):
                self.assert_stands_aside("too small", AWKWARD, "open_tight_alternate_stack", way)
        self.assert_stands_aside("too small", AWKWARD, "jump_together")
        self.assert_sampled("jump_without_mask")

    def test_time_with_the_signal_blocked_goes_to_no_function(self) -> None:
        self.assertIn("signal blocked", self.assert_unharmed(AWKWARD, "late_urgent_handler"))

    def test_locked_memory(self) -> None:
        self.assert_stands_aside("locks or limits its memory", "./record_awkward", "lock_memory",
                                 **self.as_nobody(AWKWARD))

    def test_address_space(self) -> None:
        self.assert_stands_aside("limits its memory",
                                 "sh", "-c", "ulimit -v 12000; dd bs=7M status=none")

    def test_pending_signals(self) -> None:
        """The limit counts a user's processes in one namespace, so the program gets its own."""
        self.assert_unharmed("unshare", "-U", AWKWARD, "pending_signals")
        self.assertEqual(self.stdout, b"16 queued\n")

    def test_credentials(self) -> None:
        self.assert_sampled("drop_privileges")

    def test_namespaces(self) -> None:
        for flags in "-Ur", "-Urpf":
            self.assert_unharmed("unshare", flags, WORKLOAD, "burn", "100")
            self.assert_time(BURN, 100)
        self.assert_stands_aside("IPC namespace", "unshare", "-Uri", WORKLOAD, "burn", "200")

    def test_sandboxes(self) -> None:
        for case in "allow_list", "strict_mode", "harsh_filter":
            self.assert_stands_aside("seccomp sandbox", AWKWARD, case)
        self.assert_stands_aside("seccomp sandbox", AWKWARD, "harsh_filter", WORKLOAD, "burn", "50")
        self.assert_sampled("mild_filter")
        self.assert_unharmed(AWKWARD, "mild_filter", WORKLOAD, "burn", "100")
        self.assert_time(BURN, 100)

    def test_child_of_clone(self) -> None:
        self.assert_stands_aside("started by clone", AWKWARD, "sandboxed_clone")

    def test_static_program_after_standing_aside(self) -> None:
        Path("static.c").write_text("#include <unistd.h>\nint main() { usleep(300000); }")
        output_of("musl-gcc", "-static", "-o", "static", "static.c")
        self.assert_stands_aside("statically linked", AWKWARD, "run_after_limit", "./static")

    def test_musl(self) -> None:
        Path("musl.c").write_text("""#include <dlfcn.h>
            #include <signal.h>
            #include <stdio.h>
            #include <stdlib.h>
            int main() {
              printf("%d\\n", malloc(1) && signal(SIGURG, SIG_IGN) == SIG_DFL && !dlerror());
            }""")
        output_of("musl-gcc", "-o", "musl", "musl.c")
        self.assert_stands_aside("does not use glibc", "sh", "-c", "./musl && true")

    def test_program_built_with_address_sanitizer(self) -> None:
        self.record(f"{BUILT}/record_address_workload", "plugin", PLUGIN, "thread")
        self.assert_time("plugin_inner", 100)
        self.assert_time(BURN, 100)

    def test_a_threads_argument_is_no_leak(self) -> None:
        Path("leak.c").write_text("""#include <pthread.h>
            #include <stdlib.h>
            #include <unistd.h>
            void* idle(void* unused) { for (;;) pause(); }
            int main() {
              pthread_t thread;
              for (int i = 0; i < 4; ++i) pthread_create(&thread, NULL, idle, malloc(8));
              usleep(50000);
            }""")
        output_of("gcc", "-O2", "-fsanitize=address", "-o", "leak", "leak.c")
        self.assert_unharmed("./leak")

    def test_program_built_with_thread_sanitizer_is_left_alone(self) -> None:
        command = f"{BUILT}/record_thread_workload", "thread"
        if subprocess.run(command, capture_output=True).returncode != 0:
            self.skipTest("ThreadSanitizer does not run on this kernel")
        self.assertIn("uses ThreadSanitizer", self.record(*command))

    def test_agent_needs_only_libc(self) -> None:
        self.assertEqual(re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "-d", str(AGENT))),
                         ["libc.so.6"])


if __name__ == "__main__":
    unittest.main()
