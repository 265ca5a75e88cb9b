#!/usr/bin/python3
"""Measures the cost and file size of `sigwalk record`, perf and gperftools, at 1 kHz.

A machine's speed drifts by more than these profilers cost. So the copies of a program, one under
each profiler, run in short turns, and each is charged the turns that it needs to finish.

Needs Debian's g++, gzip, xz-utils, sqlite3, linux-perf and libgoogle-perftools4.
"""

import argparse
import contextlib
import os
import random
import select
import shlex
import signal
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SOURCE_ROOT = Path(__file__).resolve().parent.parent

PROGRAMS = {
    "gzip": ["gzip", "-c", "40MB"],
    "xz": ["xz", "-T2", "--block-size=1MiB", "-c", "12MB"],
    "sqlite3": ["/usr/bin/sqlite3", ":memory:", """
with recursive n(i) as (select 1 union all select i + 1 from n where i < 1500000)
select count(distinct i * 7919 % 1000003) from n"""],
    "python3": ["/usr/bin/python3", "-c", """
import ast, inspect
for _ in range(24): ast.unparse(ast.parse(inspect.getsource(inspect)))"""],
    "60 gcc": ["bash", "-c", "for i in {1..60}; do gcc -c one_line.c; done"],
}


@dataclass
class Profiler:
    name: str
    output: str = os.devnull
    command: str = ""
    environment: str = ""


def profilers(sigwalks: list[str]) -> list[Profiler]:
    # perf takes its child's stopping for its end, so the child is a setsid that never stops.
    perf = "perf record -q -N -F 1000 -e cpu-clock:u --call-graph dwarf -o perf.data -- setsid -fw"
    gperftools = "LD_PRELOAD=libprofiler.so.0 CPUPROFILE=out.prof CPUPROFILE_FREQUENCY=1000"
    return [
        *(Profiler(path if len(sigwalks) > 1 else "sigwalk", f"{i}.pb.gz",
                   f"{shlex.quote(path)} record -o {i}.pb.gz --")
          for i, path in enumerate(sigwalks)),
        Profiler("empty handler", environment="LD_PRELOAD=./empty_handler.so"),
        Profiler("perf", "perf.data", command=perf),
        Profiler("gperftools", "out.prof", environment=gperftools),
        Profiler("none"),
    ]


def build_empty_handler() -> None:
    sources = ("bench/record/empty_handler.cc lib/sampler/signal_sources.cc lib/os/proc.cc "
               "lib/errors.cc")
    subprocess.run(["g++", "-std=c++17", "-O2", "-shared", "-fPIC", "-static-libstdc++",
                    "-static-libgcc", "-Wl,--gc-sections,--exclude-libs=ALL", "-I.", "-Iinclude",
                    *sources.split(), "-o", os.path.abspath("empty_handler.so")],
                   cwd=SOURCE_ROOT, check=True)


class Run:
    """A program under a profiler. It is timed from its fork to its exit."""

    def __init__(self, profiler: Profiler, program: list[str]) -> None:
        self.elapsed = 0.0
        self.cpu_time = 0.0
        self.messages = ""
        self._errors = tempfile.TemporaryFile("w+")
        script = f'echo $$; read; {profiler.environment} "$@" >/dev/null; echo $?; read'
        self._process = subprocess.Popen(
            [*shlex.split(profiler.command), "bash", "-c", script, "bash", *program], bufsize=0,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors,
            start_new_session=True)
        assert self._process.stdin and self._process.stdout
        self._to_shell, self._from_shell = self._process.stdin, self._process.stdout
        shell = self._from_shell.readline()
        if not shell:
            raise SystemExit(f"cannot start {profiler.name}")
        self._shell = int(shell)
        self._group = os.getpgid(self._shell)
        self._send(signal.SIGSTOP)
        self._to_shell.write(b"go\n")

    def _send(self, number: int) -> None:
        os.killpg(self._group, number)
        os.kill(self._process.pid, number)

    def _await_stop(self) -> None:
        """A program's workers run on until its main thread has woken and taken the signal."""
        for pid in Path(f"/proc/{self._shell}/task/{self._shell}/children").read_text().split():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                while Path(f"/proc/{pid}/stat").read_text().rsplit(") ")[-1][0] not in "TZ":
                    time.sleep(50e-6)

    def take_turn(self, seconds: float) -> bool:
        """Returns whether the program needs another."""
        start = time.monotonic()
        self._send(signal.SIGCONT)
        has_ended = bool(select.select([self._from_shell], [], [], seconds)[0])
        self._send(signal.SIGSTOP)
        self._await_stop()
        self.elapsed += time.monotonic() - start
        return not has_ended

    def finish(self) -> None:
        self._send(signal.SIGCONT)
        self._to_shell.write(b"end\n")
        _pid, status, usage = os.wait4(self._process.pid, 0)
        self._process.returncode = status
        self.cpu_time = usage.ru_utime + usage.ru_stime
        self._errors.seek(0)
        self.messages = self._errors.read()
        if status != 0 or self._from_shell.readline() != b"0\n":
            raise SystemExit(f"failed: {self._process.args!r}\n{self.messages}")

    def close(self) -> None:
        self._errors.close()
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self._send(signal.SIGKILL)


def race(entrants: list[Profiler], program: list[str], turn: float) -> list[Run]:
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(contextlib.closing(Run(each, program))) for each in entrants]
        unfinished = runs
        while unfinished:
            unfinished = [run for run in random.sample(unfinished, len(unfinished))
                          if run.take_turn(turn)]
        for run in runs:
            run.finish()
    return runs


def overhead(ratios: list[float]) -> str:
    low, median, high = statistics.quantiles([100 * (ratio - 1) for ratio in ratios])
    return f"{median:+.1f}% ({low:+.1f} to {high:+.1f})"


def check_that_sigwalk_sampled(name: str, run: Run) -> None:
    warnings = ["not sampled"]
    if name != "60 gcc":  # Most of those processes end before their first sample.
        warnings.append("in no sample")
    if any(warning in run.messages for warning in warnings):
        raise SystemExit(run.messages)


def report(name: str, entrants: list[Profiler], rounds: int, turn: float) -> None:
    races = [race([*entrants, Profiler("bare")], PROGRAMS[name], turn) for _ in range(rounds)]
    label = f"{name}, {statistics.median(runs[-1].elapsed for runs in races):.1f} s"
    for i, profiler in enumerate(entrants):
        for runs in races:
            check_that_sigwalk_sampled(name, runs[i])
        elapsed = overhead([runs[i].elapsed / runs[-1].elapsed for runs in races])
        cpu_time = overhead([runs[i].cpu_time / runs[-1].cpu_time for runs in races])
        print(f"| {label if i == 0 else ''} | {profiler.name} | {elapsed} | {cpu_time} "
              f"| {os.path.getsize(profiler.output):,} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sigwalk", nargs="+", help="the builds to compare")
    parser.add_argument("--program", action="append", choices=PROGRAMS, help="default: all")
    parser.add_argument("--rounds", type=int, default=9, choices=range(2, 1000), metavar="2..999")
    parser.add_argument("--turn", type=float, default=0.05, metavar="SECONDS")
    arguments = parser.parse_args()
    entrants = profilers([os.path.abspath(path) for path in arguments.sigwalk])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        build_empty_handler()
        for megabytes in 12, 40:
            Path(f"{megabytes}MB").write_text(random.Random(1).randbytes(megabytes * 500_000).hex())
        Path("one_line.c").write_text("int f(void) { return 1; }\n")
        print("| Program | Profiler | Elapsed time | All CPU time | File, bytes |")
        print("|---|---|--:|--:|--:|")
        for name in arguments.program or PROGRAMS:
            report(name, entrants, arguments.rounds, arguments.turn)


if __name__ == "__main__":
    main()
