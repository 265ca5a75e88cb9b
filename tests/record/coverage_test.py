"""The profile has all of the CPU time, or the summary says why not."""

import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

from recording import (AWKWARD, BUILT, BURN, PLUGIN, SIGWALK, WORKLOAD, RecordTest, output_of,
                       read_folded)


class Coverage(RecordTest):
    def test_total_is_within_5_percent_of_cpu_time(self) -> None:
        summary = self.record(WORKLOAD, "burn", "1000")
        used = self.figure("of # s of CPU time", summary)
        self.assertGreaterEqual(used, 1)
        self.assertAlmostEqual(sum(n for _, n in read_folded()) / 1000, used, delta=used / 20)
        self.assertRegex(summary, r"^ *\d+\.\d%  spin\b")
        self.assertIn(" 0 dropped", summary)

    def test_rate(self) -> None:
        summary = self.sigwalk("-F", "50", "--", WORKLOAD, "burn", "200")
        self.assertAlmostEqual(self.figure("# samples", summary), 10, delta=2)

    def test_samples_outlive_the_program(self) -> None:
        trap = signal.SIGILL if os.uname().machine == "x86_64" else signal.SIGTRAP
        for ending, status in [("_exit 3", 3), ("raise 15", 143), ("raise 9", 137),
                               ("crash", 128 + trap), ("exec", 7)]:
            with self.subTest(ending):
                self.record(WORKLOAD, "burn", "100", *ending.split(), status=status)
                self.assert_time(BURN, 100)

    def test_children_of_a_shell(self) -> None:
        self.record("sh", "-c", '"$0" burn 100 & "$0" burn 100; wait', WORKLOAD)
        self.assert_time(BURN, 200)

    def test_fork_starts_afresh(self) -> None:
        self.record(WORKLOAD, "burn", "100", "fork", "burn", "100")
        self.assert_time(BURN, 200)

    def test_closing_every_descriptor(self) -> None:
        self.record(WORKLOAD, "close", "burn", "100", "fork", "burn", "100")
        self.assert_time(BURN, 200)

    def test_thread_that_blocks_every_signal(self) -> None:
        self.record(WORKLOAD, "thread")
        self.assert_time(BURN, 100)

    def test_processes_without_an_agent_are_named(self) -> None:
        Path("static.c").write_text("#include <time.h>\nint main() { while (clock() < 300000); }")
        output_of("cc", "-static", "-o", "static", "static.c")
        summary = self.record("sh", "-c", 'env -i "$0" burn 300; ./static', WORKLOAD)
        self.assertRegex(summary, r"record_workload \(process \d+\) was started without sigwalk's")
        self.assertRegex(summary, r"static \(process \d+\) is statically linked")
        self.assertGreater(self.figure("# s is in no sample", summary), 0.5)

    def test_drops_are_counted(self) -> None:
        summary = self.record("sh", "-c", f'kill -STOP $PPID; "$0" {"recurse 2000 " * 15}; '
                              "kill -CONT $PPID", WORKLOAD)
        self.assertGreater(self.figure("# dropped", summary), 0)
        self.assertIn("100.00% complete", summary)

    def test_1000_frames_are_whole(self) -> None:
        self.record(WORKLOAD, "recurse", "1000")
        stack = max(read_folded(), key=lambda entry: entry[1])[0]
        self.assertEqual((stack[0], stack.count("workload::recurse(long)")), ("_start", 1000))

    def test_deeper_stacks_are_marked(self) -> None:
        self.assertIn("cut at 2048 frames", self.record(WORKLOAD, "recurse", "3000"))
        self.assertEqual(max(read_folded(), key=lambda entry: entry[1])[0][0], "[cut]")

    def test_memory_does_not_follow_the_length_of_the_run(self) -> None:
        peak = "grep RssAnon /proc/$PPID/status"
        self.record("sh", "-c", f'"$0" recurse 2000; {peak}; "$0" {"recurse 2000 " * 6}; {peak}',
                    WORKLOAD)
        before, after = map(int, re.findall(rb"\d+", self.stdout))
        self.assertLess(after - before, 1000)  # KiB. The samples themselves take 9,000.

    def test_time_in_system_calls(self) -> None:
        summary = self.record("dd", "if=/dev/zero", "of=/dev/null", "bs=64M", "count=40")
        self.assertNotIn("in no sample", summary)
        self.assertRegex(summary, r"(9\d|100)\.\d%  \w*read\n")

    def test_without_perf_events(self) -> None:
        subprocess.run([AWKWARD, "mild_filter", SIGWALK, "record", "-o", "out.folded", "--",
                        WORKLOAD, "thread", "fork", "burn", "100"], check=True, capture_output=True)
        self.assert_time(BURN, 200)

    def test_threads_that_start_before_the_agent_is_ready(self) -> None:
        for when, *steps in ["constructor"], ["parent", "spawn"], ["child", "fork"]:
            with self.subTest(when):
                self.record(WORKLOAD, *steps, "early_thread", env={"EARLY_THREAD": when})
                self.assert_time("early::burn(void*)", 100)

    def test_library_that_libc_loads(self) -> None:
        self.assertGreater(self.figure("#% complete", self.record(WORKLOAD, "convert")), 99)

    def test_library_in_a_child_of_vfork(self) -> None:
        self.record(WORKLOAD, "vfork", "burn", "100")
        self.assert_time(BURN, 100)

    def test_library_in_a_forked_child(self) -> None:
        self.record(WORKLOAD, "thread", "fork", "plugin", PLUGIN)
        whole = sum(n for stack, n in read_folded() if "plugin_inner" in stack and "main" in stack)
        self.assertGreater(whole, 50)

    def test_library_below_its_link_address(self) -> None:
        """So is gVisor's vDSO."""
        self.record(WORKLOAD, "plugin", f"{BUILT}/librecord_prelinked_plugin.so")
        self.assert_time("plugin_inner", 100)


if __name__ == "__main__":
    unittest.main()
