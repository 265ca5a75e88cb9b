"""Walks by unwind rules, against libunwind's; and through a TraceCache."""

from typing import Iterator

from report.results import Results
from report.table import Cell, Table, system_calls_cell

ORDER = 60

CODE = {"frame_pointers": "with", "no_frame_pointers": "without"}
STACKS = {
    "warm/64": "One, of 64 frames",
    "random/one_thread": "Random",
    "random/two_threads": "Random, two threads at once",
}
CACHED_STACKS = {"warm/64": "The same 64 frames", "cold/64": "The same, cold", "random": "Random"}


def tables(results: Results) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for stacks, title in STACKS.items():
        for code, preposition in CODE.items():
            case = f"tables/{code}/{stacks}"
            rows.append([title, preposition, results.ns(case), 1 / results.ratio(case),
                         system_calls_cell(results, case)])
    yield Table("Exact traces: warm",
                "One warm walk by `sigwalk::unwind(exact, ...)`, against `unw_backtrace`.",
                ["Stacks", "Frame pointers", "ns", "libunwind ÷ sigwalk", "System calls"], rows,
                label_columns=2)

    yield Table("TraceCache: best and worst", "One exact walk through it, against the plain walk.",
                ["Stacks", "Frame pointers", "ns", "Cache ÷ plain walk"],
                [[title, preposition, results.ns(f"cache/{code}/{stacks}"),
                  results.ratio(f"cache/{code}/{stacks}")]
                 for stacks, title in CACHED_STACKS.items() for code, preposition in CODE.items()],
                label_columns=2)
