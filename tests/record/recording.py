"""Runs `sigwalk record` as a user would. SIGWALK, WORKLOAD and PLUGIN name the binaries."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

SIGWALK, WORKLOAD, PLUGIN = (
    os.path.abspath(os.environ[name]) for name in ("SIGWALK", "WORKLOAD", "PLUGIN"))
AGENT = Path(SIGWALK).parent.parent / "lib/sigwalk/libsigwalk_agent.so"
BUILT = Path(WORKLOAD).parent
AWKWARD = f"{BUILT}/record_awkward"
NOBODY: Any = {} if os.getuid() else {"user": 65534, "group": 65534, "extra_groups": []}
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

    def as_nobody(self, *files: str) -> Any:
        """Copies the tool and `files` here. Returns how to record as a user without privileges."""
        for file, folder in (SIGWALK, "a b:c/bin"), (str(AGENT), "a b:c/lib/sigwalk"):
            os.makedirs(folder)
            shutil.copy(file, folder)
        for file in *files, f"{BUILT}/librecord_early.so":
            shutil.copy(file, ".")
        output_of("chmod", "-R", "a+rwX", ".")
        return {"tool": "a b:c/bin/sigwalk", **NOBODY}
