"""Sampler's sources, beside setitimer and gperftools."""

import math
from itertools import product
from typing import Iterable, Iterator

from report.results import Results
from report.table import Cell, Table, count_cell

ORDER = 80

OURS = ["perf", "cpu_timer"]
PROFILERS = [*OURS, "setitimer", "gperftools"]
RATES = [1000, 10000]
COMPUTING = [("computing", threads, hertz) for threads in (1, 8, 64) for hertz in RATES]
UNPRIVILEGED = ("unprivileged", 1, 1000)
HANDED_OVER = [*COMPUTING, UNPRIVILEGED, ("system_calls", 1, 1000)]
DRAINED = [("drained", threads, hertz) for _, threads, hertz in COMPUTING]
LOADS = [*HANDED_OVER, *DRAINED]

Load = tuple[str, int, int]


def figure(results: Results, case: str, counter: str) -> float:
    """From whichever tier the case is in."""
    quick = results.figure(f"sampling/quick/{case}", counter)
    return results.figure(f"sampling/full/{case}", counter) if math.isnan(quick) else quick


def of_threads(results: Results, load: Load, profiler: str, counter: str) -> float:
    return figure(results, "threads/{}/{}/{}/{}".format(*load, profiler), counter)


def measured(results: Results, loads: Iterable[Load], profilers: Iterable[str],
             counter: str) -> list[float]:
    figures = (of_threads(results, *case, counter) for case in product(loads, profilers))
    return [value for value in figures if not math.isnan(value)] or [math.nan]


def cost(results: Results, profiler: str, hertz: int) -> tuple[float, float]:
    """Of the handler and of delivery, in microseconds."""
    case = f"cost/{hertz}/{profiler}"
    return figure(results, case, "real_time") / 1e3, figure(results, case, "delivery_ns") / 1e3


def tables(results: Results) -> Iterator[Table]:
    def by_load(counter: str) -> list[list[Cell]]:
        return [[load[0].replace("_", " "), str(load[1]), f"{load[2] // 1000}",
                 *(100 * of_threads(results, load, name, counter) for name in PROFILERS)]
                for load in LOADS]

    headers = ["Work", "Threads", "kHz", *PROFILERS]
    yield Table("Sampling: samples delivered", "In percent of CPU time × rate.",
                headers, by_load("delivered"), label_columns=3)
    yield Table("Sampling: error in weight",
                "The worst thread's weights against its CPU clock, in percent.",
                headers, by_load("worst_error"), label_columns=3)
    yield Table("Sampling: wrong thread",
                "Samples of a sleeping thread, or charged to another, in all the runs above.",
                ["Profiler", "Samples"],
                [[name, count_cell(sum(measured(results, LOADS, [name], "wrong_thread")))]
                 for name in PROFILERS])

    rows: list[list[Cell]] = []
    for name, hertz in product(PROFILERS, RATES):
        handler, delivery = cost(results, name, hertz)
        rows.append([name, f"{hertz // 1000}", handler, delivery, handler / delivery])
    yield Table("Sampling: cost", "Medians, for 32 frames. setitimer's handler is empty.",
                ["Profiler", "kHz", "Handler, µs", "Delivery, µs", "Handler ÷ delivery"], rows,
                label_columns=2)

    yield Table("Sampling: short-lived threads",
                "The percentage of their CPU time that samples account for, at 1 kHz.",
                ["Source", "Life, ms", "Found by the watcher", "With add_this_thread()"],
                [[name, str(life),
                  *(100 * figure(results, f"short_lives/{name}/{how}/{life}", "accounted")
                    for how in ("found", "added"))]
                 for name, life in product(OURS, (3, 20))], label_columns=2)

    yield Table("Sampling: the watcher", "Its CPU time, in percent of a core.",
                ["Source", "Sleeping threads", "Idle", "One computes", "Threads come and go"],
                [[name, str(threads),
                  *(100 * figure(results, f"watcher/{name}/{threads}/{load}", "share")
                    for load in ("idle", "computing", "churning"))]
                 for name, threads in product(OURS, (0, 200, 2000))], label_columns=2)
