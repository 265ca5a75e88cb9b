#!/usr/bin/python3
"""Measures the cost and file size of `sigwalk record`, perf and gperftools, at 1 kHz.

Needs Debian's gzip, linux-perf and libgoogle-perftools4.
"""

import argparse
import os
import random
import re
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

# The shell reports gzip's own time, which leaves out the profiler's start and finish.
TIMED_GZIP = ["bash", "-c", "TIMEFORMAT='took %3R'; time gzip -c text"]


def profilers(sigwalk: str) -> dict[str, tuple[list[str], str]]:
    """The command and output file of each."""
    gperftools = "LD_PRELOAD=libprofiler.so.0 CPUPROFILE=out.prof CPUPROFILE_FREQUENCY=1000"
    perf = "perf record -q -N -F 1000 -e cpu-clock:u --call-graph dwarf -o perf.data --"
    return {
        "none": (TIMED_GZIP, os.devnull),
        "sigwalk": ([sigwalk, "record", "-o", "out.pb.gz", "--", *TIMED_GZIP], "out.pb.gz"),
        "perf": ([*perf.split(), *TIMED_GZIP], "perf.data"),
        "gperftools": ([*TIMED_GZIP[:2], TIMED_GZIP[2].replace("gzip", f"{gperftools} gzip")],
                       "out.prof"),
    }


def children_cpu_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: list[str]) -> tuple[float, float]:
    """Returns gzip's elapsed time, and the CPU time of everything."""
    before = children_cpu_time()
    log = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                         check=True).stderr
    return float(re.findall(r"took ([\d.]+)", log)[0]), children_cpu_time() - before


def overhead(times: list[float], baselines: list[float]) -> str:
    low, median, high = statistics.quantiles(
        [100 * (time / baseline - 1) for time, baseline in zip(times, baselines)])
    return f"{median:+.1f}% ({low:+.1f} to {high:+.1f})"


def report(sigwalk: str, rounds: int) -> None:
    Path("text").write_text(random.Random(1).randbytes(20_000_000).hex())
    tools = profilers(sigwalk)
    elapsed: dict[str, list[float]] = {name: [] for name in tools}
    cpu: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(rounds):
        for name in random.sample(list(tools), len(tools)):
            gzip_time, cpu_time = run(tools[name][0])
            elapsed[name].append(gzip_time)
            cpu[name].append(cpu_time)
    print(f"gzip alone: {statistics.median(elapsed['none']):.2f} s. Medians and quartiles:")
    print("| Profiler | gzip's elapsed time | All CPU time | File, bytes |\n|---|---|---|---|")
    for name, (_command, output) in list(tools.items())[1:]:
        print(f"| {name} | {overhead(elapsed[name], elapsed['none'])} "
              f"| {overhead(cpu[name], cpu['none'])} | {os.path.getsize(output):,} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sigwalk")
    parser.add_argument("--rounds", type=int, default=9, choices=range(2, 100), metavar="2..99")
    arguments = parser.parse_args()
    sigwalk = os.path.abspath(arguments.sigwalk)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        report(sigwalk, arguments.rounds)


if __name__ == "__main__":
    main()
