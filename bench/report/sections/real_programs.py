"""Exact traces in whole programs, with no set-up."""

from typing import Iterator

from report.results import Results
from report.table import Cell, Table, count_cell

ORDER = 55

PROGRAMS = {
    "sqlite3": "sqlite3",
    "python3": "python3",
    "cc1plus": "GCC's C++ compiler",
    "python3_extension": "python3 in SQLite, through two libraries from dlopen",
}


def tables(results: Results) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for name, title in PROGRAMS.items():
        case = f"exact/malloc/{name}"
        rows.append([title, count_cell(results.figure(case, "traces")),
                     results.figure(case, "frames"), results.ns(case), 1 / results.ratio(case)])
    yield Table("Exact traces: at every malloc",
                "The mean trace of a whole run, first ones included, against `unw_backtrace`.",
                ["Program", "Traces", "Frames", "ns", "libunwind ÷ sigwalk"], rows)
    yield Table("TraceCache: at every malloc", "The same runs, through a `TraceCache`.",
                ["Program", "ns", "libunwind ÷ cache", "Cache ÷ plain walk"],
                [[title, results.figure(f"exact/malloc/{name}", "cached_ns"),
                  1 / results.figure(f"exact/malloc/{name}", "cached_ratio"),
                  results.figure(f"exact/malloc/{name}", "cached_share")]
                 for name, title in PROGRAMS.items()])

    first, many = "exact/first_trace", "exact/many_addresses"
    yield Table("Exact traces: the first",
                "A process's first trace, from under libLLVM, against `_Unwind_Backtrace`.",
                ["Library", "µs", "sigwalk ÷ libgcc", "KiB touched", "KiB touched by libgcc"],
                [["libLLVM", results.ns(first) / 1e3, results.ratio(first),
                  results.figure(first, "kibibytes"),
                  results.figure(first, "reference_kibibytes")]])
    yield Table("Exact traces: beyond the cache",
                "One step from each of 655,360 addresses, ten times what the cache holds.",
                ["Library", "ns", "KiB of private memory"],
                [["libLLVM", results.ns(many), results.figure(many, "kibibytes")]])
    yield Table("Exact traces: under ASan",
                "A whole run with `fast_unwind_on_malloc=0`, with the drop-in and without it.",
                ["Program", "ms", "Drop-in ÷ libgcc"],
                [["SQLite", results.ns("exact/asan") / 1e6, results.ratio("exact/asan")]])
