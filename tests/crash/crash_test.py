"""Real deaths under the crash handler. VICTIM, PLUGIN and INSTALLER name the binaries."""

import os
import re
import resource
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from signal import SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTERM, SIGTRAP
from typing import Any

VICTIM = os.path.abspath(os.environ["VICTIM"])

THREAD = r'thread \d+ "[^"]*"'
LINE = re.compile(
    rf"\*\*\* .*|{THREAD}( crashed|(, {THREAD})*)|  #\d+ [^@]+ @ \S+ 0x[0-9a-f]+|  stop=\w+"
    r"|  \.\.\. \d+ (more frames repeat #\d+( to #\d+)?|frames left out)|  did not stop: .*"
    r"|module \S+ load-bias=0x\w+( build-id=\w+)?")


def no_core() -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


class CrashTest(unittest.TestCase):
    def run_victim(self, death: str, status: int, *wrapper: str, **how: Any) -> str:
        """Returns standard error, and keeps standard output in self.stdout."""
        how = {"stderr": subprocess.PIPE, "preexec_fn": no_core, **how}
        done = subprocess.run([*wrapper, VICTIM, death], stdout=subprocess.PIPE, text=True,
                              timeout=25, check=False, **how)
        if done.returncode == 77:
            self.skipTest("there is no seccomp")
        self.assertEqual(done.returncode, status, done.stderr)
        self.stdout = done.stdout
        return str(done.stderr)

    def report_of(self, death: str, status: int, *wrapper: str) -> str:
        errors = self.run_victim(death, status, *wrapper)
        report = errors[errors.index("*** "):]
        for line in report.splitlines():
            self.assertTrue(LINE.fullmatch(line), line)
        self.assertTrue(report.endswith("*** End\n"), report)
        return report

    def assert_stack(self, report: str, thread: str, *names: str, stop: str = "root") -> None:
        """The stack under the first line that has `thread` has these functions, in this order."""
        stack = re.search(rf"{re.escape(thread)}.*?  stop=(\w+)", report, re.DOTALL)
        assert stack, report
        self.assertRegex(stack[0], "(?s)" + ".*".join(rf"#\d+ \S*{name}\S* @" for name in names))
        self.assertEqual(stack[1], stop, report)

    def assert_dies(self, death: str, fatal: int, *names: str) -> str:
        report = self.report_of(death, -fatal)
        self.assertTrue(report.startswith(f"*** {signal.Signals(fatal).name} ("), report)
        self.assert_stack(report, '" crashed', *names)
        return report

    def test_names_the_signal_its_cause_and_the_address(self) -> None:
        report = self.assert_dies("plain", SIGSEGV, "victim::store_through_null", "main", "_start")
        self.assertIn("(SEGV_MAPERR: address not mapped) at 0x10, in process", report)
        self.assertRegex(report, rf"module {re.escape(VICTIM)} load-bias=\w+ build-id=\w{{40}}")
        self.assertIn("(sent by this process),", self.assert_dies("sent", SIGFPE, "kill", "sent"))
        self.assertIn("BUS_ADRERR", self.assert_dies("beyond_file", SIGBUS, "beyond_file"))
        self.assert_dies("breakpoint", SIGTRAP, "breakpoint")
        self.assert_dies("trap", SIGILL if os.uname().machine == "x86_64" else SIGTRAP, "trap")

    def test_documented_command_gives_lines(self) -> None:
        lines = subprocess.check_output("grep '^  #' | cut -d@ -f2- | llvm-symbolizer", shell=True,
                                        input=self.report_of("plain", -SIGSEGV), text=True)
        self.assertRegex(lines, r"^victim::store_through_null\(\)\n.*/victim.cc:[1-9]")

    def test_real_deaths(self) -> None:
        self.assertRegex(self.assert_dies("in_libc", SIGSEGV, "in_libc"), r"#0 .* @ \S+/libc.so")
        self.assert_dies("uncaught", SIGABRT, "abort", "__cxa_throw", "uncaught", "main")
        self.assert_dies("corrupt_heap", SIGSEGV, "malloc", "corrupt_heap")
        self.assertIn("#0 (anonymous namespace)::store_in_plugin @ " + os.environ["PLUGIN"],
                      self.assert_dies("in_plugin", SIGSEGV, "enter_plugin", "in_plugin"))
        self.assertIn("#0 ?? @ ?? 0x0\n  #1 victim::null_call",
                      self.report_of("null_call", -SIGSEGV))
        self.assertRegex(self.report_of("on_fiber", -SIGSEGV), "#1 victim::plain.*\n.*fiber_entry")

    def test_overflow_is_folded(self) -> None:
        for death in ("overflow", "overflow_of_thread"):
            report = self.assert_dies(death, SIGSEGV, "p.ng", "p.ng", "victim::overflow")
            fold = re.search(r"\.\.\. (\d{4,}) more frames repeat #(\d) to #(\d)\n  #(\d+)", report)
            assert fold, report
            count, first, last, after = map(int, fold.groups())
            self.assertEqual((last - first, after), (1, last + count + 1))
        report = self.assert_dies("irregular_overflow", SIGSEGV, "wander", "irregular", "main")
        self.assertIn("frames left out", report)
        self.assertLess(report.count("\n"), 200)

    def test_needs_little_of_the_process(self) -> None:
        for death in ("small_alternate_stack", "no_memory"):
            self.assert_dies(death, SIGSEGV, "store_through_null", death)

    def test_no_free_descriptor(self) -> None:
        if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 9):
            self.skipTest("close_range needs Linux 5.9")
        report = self.assert_dies("no_descriptor", SIGSEGV, "store_through_null")
        self.assert_stack(report, '"idle"', "sleep_forever")

    def test_fault_in_the_handler_keeps_the_first_signal(self) -> None:
        report = self.report_of("fault_in_handler", -SIGABRT)
        self.assert_stack(report, "crashed", "abort", stop="broken_off")

    def test_threads_are_grouped_and_their_names_stay_text(self) -> None:
        report = self.assert_dies("among_threads", SIGSEGV, "store_through_null")
        self.assertEqual((report.count('"worker"'), report.count("sleep_forever")), (20, 1))
        self.assert_stack(report, r'"x\x22\x0a  #0 forged"', "usleep")
        self.assert_stack(report, '"busy"', "spin_forever")

    def test_two_threads_at_once_give_one_report(self) -> None:
        for _ in range(20):
            report = self.assert_dies("two_at_once", SIGSEGV, "store_through_null")
            self.assertEqual((report.count("***"), report.count("stop=root")), (2, 2), report)

    def test_threads_that_block_all_signals(self) -> None:
        report = self.assert_dies("beside_blockers", SIGABRT, "beside_blockers")
        self.assertIn('"deaf and busy"\n  did not stop: no trace\n', report)
        self.assert_stack(report, '"deaf"\n  did not stop: traced asleep', "pause", "sleep_forever")

    def test_exit_during_the_report_does_not_hide_the_crash(self) -> None:
        self.assert_dies("beside_exit", SIGABRT, "beside_exit")

    def test_after_the_main_thread_has_exited(self) -> None:
        report = self.assert_dies("after_main_thread", SIGSEGV, "store_through_null")
        self.assertEqual(report.count("\nthread "), 1)

    def test_beside_a_sampler(self) -> None:
        report = self.assert_dies("beside_sampler", SIGSEGV, "beside_sampler")
        self.assert_stack(report, '"busy"', "spin_forever")

    def test_in_the_child_of_a_fork(self) -> None:
        self.assert_stack(self.report_of("in_child", 0), "crashed", "plain", "in_child")
        self.assertEqual(self.stdout, "the child died")

    def test_as_the_first_process_under_an_outer_proc(self) -> None:
        if subprocess.call(["unshare", "-Urpf", "true"], stderr=subprocess.DEVNULL) != 0:
            self.skipTest("user namespaces are not allowed")
        report = self.report_of("among_threads", -SIGSEGV, "unshare", "-Urpf")
        self.assert_stack(report, 'thread 2 "worker"', "sleep_forever")
        self.report_of("sent", 0, "unshare", "-Urpf")

    def test_closed_and_full_pipes(self) -> None:
        reader, writer = os.pipe()
        self.addCleanup(os.close, writer)
        os.set_blocking(writer, False)
        os.write(writer, bytes(1 << 20))
        os.set_blocking(writer, True)
        self.run_victim("aborted", -SIGABRT, stderr=writer)
        os.close(reader)
        self.run_victim("aborted", -SIGABRT, stderr=writer)
        self.run_victim("own_failed_write", 0, stderr=writer)
        self.assertEqual(self.stdout, "went on")

    def test_write_that_blocks_for_good(self) -> None:
        self.run_victim("own_blocking_write", -SIGSEGV)

    def test_core_file_shows_the_original_fault(self) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_CORE)
        pattern = Path("/proc/sys/kernel/core_pattern").read_text()
        if most == 0 or not re.fullmatch(r"\w[^/]*", pattern):
            self.skipTest("core files do not go to the present directory")
        with tempfile.TemporaryDirectory() as folder:
            self.run_victim("plain", -SIGSEGV, cwd=folder, preexec_fn=lambda: resource.setrlimit(
                resource.RLIMIT_CORE, (most, most)))
            seen = subprocess.check_output(
                ["gdb", "-nx", "-batch", "-readnever", "-ex", "p $_siginfo.si_code", "-ex",
                 "p $_siginfo._sifields._sigfault.si_addr", VICTIM, *Path(folder).iterdir()],
                text=True, stderr=subprocess.DEVNULL)
        self.assertRegex(seen, r"#0 .*store_through_null.*\n(.*\n)*\$1 = 1\n\$2 = .* 0x10\n")

    def test_earlier_handlers(self) -> None:
        self.assertEqual(self.report_of("own_earlier_handler", 42).count("*** End"), 1)
        for death, fatal, titles in (("own_earlier_handler_recovers", SIGABRT, "SEGV ABRT"),
                                     ("own_earlier_handler_crashes", SIGSEGV, "ABRT SEGV"),
                                     ("own_ignored", SIGSEGV, "SEGV")):
            report = self.report_of(death, -fatal)
            self.assertEqual(re.findall(r"\*\*\* SIG(\w+)", report), titles.split())
        self.assertEqual(self.stdout, "lived")

    def test_earlier_handler_decides_the_status(self) -> None:
        report = self.report_of("own_earlier_handler_beside_a_sleeper", -SIGSEGV)
        self.assert_stack(report, '"sleeper"\n  did not stop: traced asleep', "sleep")
        self.report_of("own_earlier_handler_beside_exit", -SIGSEGV)

    def test_earlier_handler_still_interrupts_system_calls(self) -> None:
        self.report_of("own_earlier_handler_interrupts_read", 0)
        self.assertEqual(self.stdout, "interrupted")

    def test_without_the_kernels_arguments(self) -> None:
        self.assertIn("(cause unknown)", self.assert_dies("restored_by_signal", SIGABRT, "kill"))
        self.assert_dies("later_handler_without_arguments", SIGSEGV, "store_through_null", "main")

    def test_later_handlers(self) -> None:
        self.assert_dies("later_handler_needs_a_thread", SIGSEGV, "store_through_null")
        self.assertEqual(self.stdout, "uploaded")
        self.assertEqual(self.report_of("own_between_two_that_recover", 0).count("*** End"), 1)
        self.assertEqual(self.stdout, "later earlier later earlier ")

    def test_installed_again_over_handlers_that_stay_or_go(self) -> None:
        self.assertEqual(self.report_of("installed_again_over_chains", -SIGSEGV).count("***"), 2)
        self.assertEqual(self.stdout, "ba")

    def test_one_shot_handler_runs_once(self) -> None:
        self.report_of("own_one_shot_under_a_chain", -SIGSEGV)
        self.assertEqual(self.stdout, "a1a")
        for _ in range(20):
            self.report_of("own_one_shot_and_two_threads", -SIGSEGV)
            self.assertIn(self.stdout, ("", "once"))

    def test_child_of_vfork_leaves_the_parent_its_report(self) -> None:
        self.assertEqual(self.report_of("after_child_of_vfork", -SIGSEGV).count("*** End"), 2)

    def test_after_the_installing_library_is_closed(self) -> None:
        self.assert_dies("own_installer_unloaded", SIGSEGV, "plain", "main")

    def test_sleeper_with_a_full_stack_gets_no_signal(self) -> None:
        self.assertIn('"full"\n  did not stop', self.assert_dies("beside_a_full_stack", SIGABRT))

    def test_options(self) -> None:
        self.assertEqual(self.run_victim("options", -SIGTERM), "")
        self.assertIn("*** SIGTERM", self.stdout)
        self.assertNotIn("idle", self.stdout)
        self.assert_dies("bad_options", SIGSEGV, "plain")

    def test_all_traces_from_a_handler(self) -> None:
        report = self.report_of("own_sigquit", 0)
        self.assert_stack(report, '"crash_victim"', "raise", "own_sigquit", "main")
        self.assertNotIn("sigwalk::", report)
        self.assert_stack(report, '"worker"', "sleep_forever")
        self.assertEqual(self.stdout, "went on")

    def test_all_traces_send_nothing_to_threads_that_collect_signals(self) -> None:
        self.assert_stack(self.report_of("own_signal_readers", 0), '"sigwait"', "sigtimedwait")
        self.assertEqual(self.stdout, "went on")

    def test_all_traces_beside_each_other_forks_and_new_threads(self) -> None:
        self.run_victim("own_many_reports", 0)
        self.assertEqual(self.stdout, "60")


if __name__ == "__main__":
    unittest.main()
