"""Runs `sigwalk record` as a user would. SIGWALK, WORKLOAD and PLUGIN name the binaries."""

import gzip
import os
import pty
import random
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

SIGWALK, WORKLOAD, PLUGIN = (
    os.path.abspath(os.environ[name]) for name in ("SIGWALK", "WORKLOAD", "PLUGIN"))
AGENT = Path(SIGWALK).parent.parent / "lib/sigwalk/libsigwalk_agent.so"
BUILT = Path(WORKLOAD).parent
STATIC_PROGRAM = "/sbin/ldconfig"
PYTHON = "/usr/bin/python3"
BURN = "workload::burn(long)"
SVG = "{http://www.w3.org/2000/svg}"


def output_of(*command: str) -> str:
    return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL)


def read_folded() -> list[tuple[list[str], int]]:
    lines = (line.rsplit(" ", 1) for line in Path("out.folded").read_text().splitlines())
    return [(stack.split(";"), int(count)) for stack, count in lines]


def pprof(*flags: str) -> str:
    return output_of("go", "tool", "pprof", "-symbolize=none", *flags, "out.pb.gz")


class RecordTest(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, "/")
        os.chdir(folder.name)

    def sigwalk(self, *arguments: str, status: int = 0, tool: str = SIGWALK, **how: Any) -> str:
        """Returns standard error, and keeps standard output in self.stdout."""
        result = subprocess.run([tool, "record", *arguments], capture_output=True, timeout=120,
                                **how)
        self.assertEqual(result.returncode, status, result.stderr)
        self.stdout: bytes = result.stdout
        return str(result.stderr.decode())

    def record(self, *command: str, output: str = "out.folded", **how: Any) -> str:
        return self.sigwalk("-o", output, "--", *command, **how)

    def assert_time(self, function: str, milliseconds: int) -> None:
        """Allows for the last period, which is up to 10 ms where perf events are refused."""
        stacks = read_folded()
        sampled = sum(count for stack, count in stacks if function in stack)
        self.assertAlmostEqual(sampled, milliseconds, delta=20, msg=stacks)

    def figure(self, pattern: str, summary: str) -> float:
        match = re.search(pattern.replace("#", r"([\d.]+)"), summary)
        assert match, summary
        return float(match[1])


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

    def test_unsampled_time_is_reported(self) -> None:
        summary = self.record("env", "-i", WORKLOAD, "burn", "100")
        self.assertGreater(self.figure("# s is in no sample", summary), 0.09)

    def test_drops_are_counted(self) -> None:
        summary = self.sigwalk("-F", "10000", "--", "sh", "-c",
                               'kill -STOP $PPID; "$0" burn 400; kill -CONT $PPID', WORKLOAD)
        if self.figure("# samples", summary) < 2048:
            self.skipTest("without perf events the mailbox takes too long to fill")
        self.assertGreater(self.figure("# dropped", summary), 0)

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


class Watcher(RecordTest):
    """The agent starts the Sampler's thread only when the program gives it a reason."""

    def assert_mostly_complete(self, *command: str, **how: Any) -> None:
        summary = self.record(*command, **how)
        self.assertGreater(self.figure("#% complete", summary), 50, summary)

    def test_single_threaded_programs_stay_so(self) -> None:
        self.record(WORKLOAD, "count_threads", "spawn", "count_threads", "fork", "count_threads")
        self.assertEqual(self.stdout, b"Threads:\t1\n" * 3)

    def test_programs_that_cannot_wait_for_it(self) -> None:
        for program in "c11_thread", "notification_thread", "sandbox":
            with self.subTest(program):
                if subprocess.run(f"{BUILT}/record_{program}").returncode != 0:
                    self.skipTest("this kernel cannot run it")
                self.record(f"{BUILT}/record_{program}")
                self.assert_time("rare::burn()", 100)

    def test_forked_child_has_one_once_there_are_new_libraries(self) -> None:
        self.record(WORKLOAD, "load", PLUGIN, "fork", "count_threads")
        self.assertEqual(self.stdout, b"Threads:\t2\n")

    def test_library_below_its_link_address(self) -> None:
        """So is gVisor's vDSO."""
        self.record(WORKLOAD, "count_threads",
                    env={"LD_PRELOAD": f"{BUILT}/librecord_prelinked_plugin.so"})
        self.assertEqual(self.stdout, b"Threads:\t1\n")

    def test_other_wrappers_of_pthread_create(self) -> None:
        self.record("timeout", "--signal=KILL", "10", f"{BUILT}/record_thread_wrapper")
        after_the_agent = 'LD_PRELOAD="$LD_PRELOAD:$1" exec "$0" count_threads'
        self.record("sh", "-c", after_the_agent, WORKLOAD, f"{BUILT}/librecord_wrapper_plugin.so")
        self.assertEqual(self.stdout, b"Threads:\t2\n")

    def test_handler_that_forks_as_it_starts(self) -> None:
        self.record(WORKLOAD, "load", PLUGIN,
                    env={"LD_PRELOAD": f"{BUILT}/librecord_forking_handler.so"})
        self.assertEqual(self.stdout, b"forked\n")

    def test_starting_it_keeps_the_signal_mask(self) -> None:
        ours, other = str(int(signal.SIGURG)), str(int(signal.SIGWINCH))
        self.record(WORKLOAD, "block", ours, "block", other, "load", PLUGIN, "is_blocked", ours,
                    status=1)

    def test_library_in_a_child_of_vfork(self) -> None:
        self.record(WORKLOAD, "vfork", "burn", "100")
        self.assert_time(BURN, 100)

    def test_threads_that_start_before_the_agent_is_ready(self) -> None:
        for when, *steps in ["constructor"], ["parent", "spawn"], ["child", "fork"]:
            with self.subTest(when):
                self.record(WORKLOAD, *steps, "count_threads", "early_thread",
                            env={"EARLY_THREAD": when})
                self.assertEqual(self.stdout, b"Threads:\t3\n")
                self.assert_time("early::burn(void*)", 100)

    def test_it_is_not_in_the_profile(self) -> None:
        self.record(WORKLOAD, "load", "libsqlite3.so.0", "load", "libdw.so.1", "burn", "100")
        self.assert_time(BURN, 100)
        self.assertNotIn("Run::watch", Path("out.folded").read_text())

    def test_library_without_start_files(self) -> None:
        self.assert_mostly_complete(WORKLOAD, "plugin", f"{BUILT}/librecord_startless_plugin.so")

    def test_library_that_libc_loads(self) -> None:
        self.assert_mostly_complete(WORKLOAD, "convert")
        self.assert_mostly_complete(WORKLOAD, "convert",
                                    env={"LD_PRELOAD": f"{BUILT}/librecord_gprof_hook.so"})

    def test_library_in_a_forked_child(self) -> None:
        self.record(WORKLOAD, "thread", "fork", "plugin", PLUGIN)
        whole = sum(n for stack, n in read_folded() if "plugin_inner" in stack and "main" in stack)
        self.assertGreater(whole, 50)

    def test_dlopen_searches_as_its_caller(self) -> None:
        name = Path(PLUGIN).name
        self.record(WORKLOAD, "plugin", name, "plugin", f"$ORIGIN/{name}")
        self.assert_time("plugin_inner", 200)


class Names(RecordTest):
    def test_inlined_frames(self) -> None:
        self.record(WORKLOAD, "burn", "50")
        stack = max(read_folded(), key=lambda entry: entry[1])[0]
        self.assertEqual(stack[0], "_start")
        self.assertRegex(";".join(stack), r";main;workload::burn\(long\);spin[^;]*$")

    def test_stripped_library(self) -> None:
        output_of("strip", "-o", "bare.so", PLUGIN)
        start = int(output_of("nm", PLUGIN).split(" t plugin_inner")[0].split()[-1], 16)
        self.record(WORKLOAD, "plugin", "./bare.so")
        self.assert_time(f"bare.so+{start:#x}", 100)

    def test_separate_debug_file(self) -> None:
        output_of("objcopy", "--only-keep-debug", PLUGIN, "bare.debug")
        output_of("objcopy", "--strip-all", "--add-gnu-debuglink=bare.debug", PLUGIN, "bare.so")
        self.record(WORKLOAD, "plugin", "./bare.so")
        self.assert_time("plugin_inner", 100)

    def test_libraries_that_take_turns_at_one_address(self) -> None:
        for name in "one", "two":
            output_of("objcopy", f"--redefine-sym=plugin_inner={name}", PLUGIN, f"{name}.so")
        self.record(WORKLOAD, "plugin", "./one.so", "plugin", "./two.so", "raise", "9", status=137)
        self.assert_time("one", 100)
        self.assert_time("two", 100)

    def test_overwritten_library_lends_no_names(self) -> None:
        shutil.copy(PLUGIN, "lib.so")
        self.record("sh", "-c", '"$0" plugin ./lib.so; : >lib.so', WORKLOAD)
        self.assertRegex(Path("out.folded").read_text(), r"lib\.so\+0x")

    def test_hostile_names_stay_text(self) -> None:
        name = b"</text><script>&a;b\nc]]>%s\xff"
        output_of("objcopy", "--redefine-sym=plugin_inner=" + os.fsdecode(name), PLUGIN, "odd.so")
        for output in "out.folded", "out.svg", "out.pb.gz":
            summary = self.record(WORKLOAD, "plugin", "./odd.so", "<&\n", output=output)
            self.assertNotIn("\nc]]>", summary)
        self.assert_time(r"</text><script>&a\x3bb\x0ac]]>%s\xff", 100)
        svg = ElementTree.parse("out.svg")
        self.assertIn(r"</text><script>&a;b\x0ac]]>%s\xff",
                      [text.text for text in svg.iter(SVG + "text")])
        self.assertEqual(len(list(svg.iter(SVG + "script"))), 1)
        self.assertIn("</text><script>&a;b\nc]]>%s\\xff", pprof("-raw"))

    def test_asks_no_debuginfod_server(self) -> None:
        output_of("strip", "-o", "bare.so", PLUGIN)
        with socket.create_server(("127.0.0.1", 0)) as server:
            url = f"http://127.0.0.1:{server.getsockname()[1]}"
            self.record("sh", "-c", 'echo $DEBUGINFOD_URLS; "$0" plugin ./bare.so', WORKLOAD,
                        env={"DEBUGINFOD_URLS": url, "DEBUGINFOD_TIMEOUT": "1", "HOME": "."})
            self.assertEqual(select.select([server], [], [], 0)[0], [])
        self.assertEqual(self.stdout.decode().strip(), url)


class Formats(RecordTest):
    def test_pprof_has_mappings_build_ids_and_lines(self) -> None:
        self.record(WORKLOAD, "burn", "50", output="out.pb.gz")
        build_id = output_of("readelf", "-n", WORKLOAD).split("Build ID: ")[1].split()[0]
        raw = pprof("-raw")
        self.assertIn(f"{os.path.realpath(WORKLOAD)} {build_id}", raw)
        self.assertRegex(raw, r"workload::burn\(long\) .*workload\.cc:[1-9]")

    def test_default_is_a_self_contained_flame_graph(self) -> None:
        self.sigwalk("--", WORKLOAD, "burn", "50")
        rows = {frame.findtext(SVG + "text"): int(frame.attrib["y"])
                for frame in ElementTree.parse("sigwalk.svg").findall(SVG + "svg")}
        self.assertGreater(rows["main"], rows[BURN])
        self.assertNotRegex(Path("sigwalk.svg").read_text(), r"href=|src=|url\(|@import")

    def test_no_samples_is_a_valid_profile(self) -> None:
        for output in "out.folded", "out.svg", "out.pb.gz":
            self.assertIn(" 0 samples", self.sigwalk("-F", "1", "-o", output, "--", "true"))
        self.assertEqual(read_folded(), [])
        self.assertEqual(ElementTree.parse("out.svg").getroot().tag, SVG + "svg")
        self.assertIn(b"nanoseconds", gzip.decompress(Path("out.pb.gz").read_bytes()))


class Refusals(RecordTest):
    def assert_refused(self, cause: str, *arguments: str, status: int = 125) -> None:
        Path("sigwalk.svg").write_text("earlier")
        files = sorted(os.listdir())
        self.assertIn(cause, self.sigwalk(*arguments, status=status))
        self.assertEqual(sorted(os.listdir()), files)
        self.assertEqual(Path("sigwalk.svg").read_text(), "earlier")

    def test_bad_command(self) -> None:
        self.assert_refused("give a command", "--")
        self.assert_refused("not found", "--", "no-such-command", status=127)
        self.assert_refused("No such file", "-o", "new.svg", "--", "./none", status=127)
        self.assert_refused("Permission denied", "--", "./sigwalk.svg", status=126)

    def test_bad_options(self) -> None:
        os.mkdir("folder.svg")
        for cause, *options in [("unknown format", "-o", "out.txt"),
                                ("No such file", "-o", "none/out.svg"),
                                ("Is a directory", "-o", "folder.svg"),
                                *(("frequency", "-F", hz) for hz in "0 -1 x 1.5 10001".split())]:
            self.assert_refused(cause, *options, "--", "touch", "ran")

    def test_static_program(self) -> None:
        self.assert_refused("statically linked", "--", STATIC_PROGRAM, "--version")
        Path("script").write_text(f"#! {STATIC_PROGRAM} --version\n")
        os.chmod("script", 0o755)
        self.assert_refused("statically linked", "--", "./script")

    def test_set_uid_program(self) -> None:
        os.chmod(shutil.copy("/bin/true", "."), 0o4700)
        self.assert_refused("set-uid", "--", "./true")


class Transparency(RecordTest):
    def test_streams_arguments_and_status(self) -> None:
        summary = self.record("sh", "-c", 'cat; printf "%s|" "$@"; echo err >&2; exit 42',
                              "sh", "[a,b]", "", "--", "-o", input=b"in\0", status=42)
        self.assertEqual(self.stdout, b"in\0[a,b]||--|-o|")
        self.assertTrue(summary.startswith("err\n"))

    def test_ctrl_c_and_kill(self) -> None:
        for stop in signal.SIGINT, signal.SIGTERM:
            pid, terminal = pty.fork()
            if pid == 0:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                os.execl(SIGWALK, "sigwalk", "record", "-o", f"{os.getcwd()}/out.folded", "--",
                         WORKLOAD, "burn", "100", "pause")
            self.addCleanup(os.close, terminal)
            self.assertIn(b"paused", os.read(terminal, 100))
            if stop == signal.SIGINT:
                os.write(terminal, b"\x03")
            else:
                os.kill(pid, stop)
            self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), 128 + stop)
            self.assert_time(BURN, 100)
            os.remove("out.folded")

    def test_program_built_with_address_sanitizer(self) -> None:
        self.record(f"{BUILT}/record_address_workload", "plugin", PLUGIN, "thread")
        self.assert_time("plugin_inner", 100)
        self.assert_time(BURN, 100)

    def test_program_built_with_thread_sanitizer_is_left_alone(self) -> None:
        command = f"{BUILT}/record_thread_workload", "thread"
        if subprocess.run(command, capture_output=True).returncode != 0:
            self.skipTest("ThreadSanitizer does not run on this kernel")
        self.assertIn("uses ThreadSanitizer", self.record(*command))

    def test_agent_brings_little(self) -> None:
        exported = output_of("nm", "-D", "--defined-only", "-j", str(AGENT)).split()
        self.assertEqual(exported, ["__gmon_start__", "dlopen", "pthread_create", "pthread_sigmask",
                                    "sigprocmask"])
        self.assertNotRegex(output_of("readelf", "-d", str(AGENT)), "libstdc|libgcc")

    def test_without_root_from_an_awkward_prefix(self) -> None:
        for file, folder in (SIGWALK, "a b:c/bin"), (str(AGENT), "a b:c/lib/sigwalk"):
            os.makedirs(folder)
            shutil.copy(file, folder)
        shutil.copy(WORKLOAD, "workload")
        shutil.copy(BUILT / "librecord_early.so", ".")
        output_of("chmod", "-R", "a+rwX", ".")
        nobody: Any = {} if os.getuid() else {"user": 65534, "group": 65534, "extra_groups": []}
        self.record("sh", "-c", "./workload close burn 100", tool="a b:c/bin/sigwalk", **nobody)
        self.assert_time(BURN, 100)


class RealPrograms(RecordTest):
    def assert_complete(self, library: str, *command: str) -> None:
        summary = self.record(*command, output="out.pb.gz")
        self.assertGreaterEqual(self.figure("#% complete", summary), 99.5, summary)
        self.assertNotIn("in no sample", summary)
        self.assertIn(library, pprof("-raw"))

    def write_text(self, megabytes: int) -> str:
        Path("text").write_text(random.Random(1).randbytes(megabytes * 500_000).hex())
        return "text"

    def test_python_with_dlopen(self) -> None:
        self.assert_complete("libbz2", PYTHON, "-c", """
import bz2, time
while time.process_time() < 2:
    bz2.compress(repr([i * i for i in range(50000)]).encode())""")

    def test_sqlite(self) -> None:
        self.assert_complete("libsqlite3", "/usr/bin/sqlite3", ":memory:", """
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1000000)
select count(distinct i * 7919 % 1000003) from n""")

    def test_xz_with_threads(self) -> None:
        self.assert_complete("liblzma", "xz", "-T2", "--block-size=1MiB", self.write_text(3))

    def test_gzip(self) -> None:
        self.assert_complete("gzip", "gzip", self.write_text(16))


if __name__ == "__main__":
    unittest.main()
