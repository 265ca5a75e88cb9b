"""Frames get their names, in each format."""

import gzip
import os
import random
import re
import resource
import select
import shutil
import socket
import subprocess
import unittest
from pathlib import Path
from xml.etree import ElementTree

from recording import BURN, PLUGIN, SVG, WORKLOAD, RecordTest, output_of, pprof, read_folded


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

    def test_library_whose_path_leads_elsewhere(self) -> None:
        how = self.as_nobody(WORKLOAD, PLUGIN)
        plugin = f"./{Path(PLUGIN).name}"
        output_of("objcopy", "--remove-section=.note.gnu.build-id", plugin, "anonymous.so")
        output_of("objcopy", "--redefine-sym=plugin_entry=successor", "anonymous.so", "new.so")
        # Only root can open a deleted file. Others have the exported names, from memory.
        for function, *steps in [
                ("plugin_inner", "load", plugin, "chdir", "/"),
                ("plugin_inner", "memfd", plugin),
                ("plugin_inner", "load", plugin, "system", f"mv {plugin} moved.so"),
                ("plugin_entry", "load", "./moved.so", "system", "rm moved.so"),
                ("plugin_entry", "load", "./anonymous.so", "system", "mv -f new.so anonymous.so")]:
            with self.subTest(steps):
                self.record("./record_workload", *steps, "call", **how)
                self.assert_time(function, 100)

    def test_short_process_does_not_spoil_a_later_ones_names(self) -> None:
        shutil.copy(PLUGIN, "lib.so")
        # The recorder is stopped, so the first process is gone before its samples are read.
        self.record("sh", "-c", 'kill -STOP $PPID; "$0" "$@"; kill -CONT $PPID; "$0" "$@"',
                    WORKLOAD, "load", "./lib.so", "chdir", "/", "call")
        self.assert_time("plugin_inner", 100)

    def test_more_modules_than_descriptors(self) -> None:
        steps = []
        for i in range(40):
            shutil.copy("/usr/bin/gzip", f"gzip{i}")
            steps.append(f"./gzip{i} <noise >/dev/null")
        Path("noise").write_bytes(random.Random(1).randbytes(700_000))
        self.record("sh", "-c", "; ".join([*steps, '"$0" plugin "$1"']), WORKLOAD, PLUGIN,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))
        self.assert_time("plugin_inner", 100)

    def test_deleted_library_as_root(self) -> None:
        if not os.access(next(Path("/proc/self/map_files").iterdir()), os.F_OK):
            self.skipTest("only root can follow the links in map_files")
        shutil.copy(PLUGIN, "lib.so")
        self.record(WORKLOAD, "load", "./lib.so", "system", "rm lib.so", "call")
        self.assert_time("plugin_inner", 100)

    def test_program_started_by_its_loader(self) -> None:
        loader = output_of("readelf", "-l", WORKLOAD).split("interpreter: ")[1].split("]")[0]
        Path("wrapper").write_text(f'#!/bin/sh\nexec {loader} {WORKLOAD} "$@"\n')
        os.chmod("wrapper", 0o755)
        for command in [loader, WORKLOAD], ["./wrapper"]:
            self.record(*command, "burn", "100")
            self.assert_time(BURN, 100)

    def record_generated_code(self, write_map: str, *wrapper: str) -> None:
        """`write_map` is a shell command, which has the code's $address and the map's $path."""
        self.record(*wrapper, "sh", "-c", 'exec "$0" load "$1" generate system "$2" >where',
                    WORKLOAD, PLUGIN,
                    f"read pid address <where; path=/tmp/perf-$pid.map; {write_map}")
        os.remove(f"/tmp/perf-{Path('where').read_text().split()[0]}.map")

    def test_generated_code(self) -> None:
        junk = [b"", b"junk", b"1 2", b"-1 -1 negative", b"0x 0x empty",
                b"f" * 17 + b" 1 too large",
                b"1 " + b"f" * 16 + b" wraps", b"\0\xff" * 50_000]
        Path("junk").write_bytes(b"\n".join(junk) + b"\n")
        self.record_generated_code(r"printf '%s 40 earlier\n%s\t0x40 <a> b;c\033\r\n' "
                                   "${address#0x} $address | cat junk - junk >$path")
        self.assert_time(r"<a> b\x3bc\x1b", 100)

    def test_generated_code_in_another_pid_namespace(self) -> None:
        unshare = ["unshare", "-Urpf", "--mount-proc", "sh", "-c"]
        # Its id there is one that no process has out here.
        renumber = f"echo {os.getpid() + 9000 & 0x7fff} >/proc/sys/kernel/ns_last_pid"
        if subprocess.run([*unshare, renumber], capture_output=True).returncode != 0:
            self.skipTest("pid namespaces are not allowed")
        self.record_generated_code("sleep 0.2; echo $address 40 late >$path",
                                   *unshare, renumber + '; "$@"; true', "sh")
        self.assert_time("late", 100)

    def test_perf_maps_that_are_not_the_programs(self) -> None:
        for write_map in ["mkfifo $path", "echo $address 40 name >map; ln -s $PWD/map $path",
                          "echo $address 40 name >old; touch -d yesterday old; mv old $path"]:
            with self.subTest(write_map):
                self.record_generated_code(write_map)
                self.assert_time("[unknown]", 100)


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
        self.assertLess(rows["main"], rows[BURN])
        self.assertNotRegex(Path("sigwalk.svg").read_text(), r"href=|src=|url\(|@import")

    def test_no_samples_is_a_valid_profile(self) -> None:
        for output in "out.folded", "out.svg", "out.pb.gz":
            self.assertIn(" 0 samples", self.sigwalk("-F", "1", "-o", output, "--", "true"))
        self.assertEqual(read_folded(), [])
        self.assertEqual(ElementTree.parse("out.svg").getroot().tag, SVG + "svg")
        self.assertIn(b"nanoseconds", gzip.decompress(Path("out.pb.gz").read_bytes()))

    def test_pprof_has_labels(self) -> None:
        self.record("sh", "-c", 'echo $$; exec "$0" thread', WORKLOAD, output="out.pb.gz")
        sample = next(text for text in pprof("-traces").split("-----+-----") if BURN in text)
        labels = dict(re.findall(r"^ +(\w+):  (\S+)$", sample, re.MULTILINE))
        self.assertGreater(int(labels.pop("tid")), 0)
        self.assertEqual(labels, {"pid": self.stdout.decode().strip(), "thread": "worker",
                                  "process": "record_workload"})


if __name__ == "__main__":
    unittest.main()
