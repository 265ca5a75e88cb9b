"""Walks by unwind tables, against libunwind's."""

from typing import Iterator

from report.results import Results
from report.table import Cell, Table, system_calls_cell
from report.target import Target, at_least, no_system_calls

ORDER = 60

CODE = {"frame_pointers": "with", "no_frame_pointers": "without"}
LEAST_SPEEDUP = {"frame_pointers": 2.5, "no_frame_pointers": 1.25}
STACKS = {
    "warm/64": "One, of 64 frames",
    "random/one_thread": "Random",
    "random/two_threads": "Random, two threads at once",
}


def tables(results: Results) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for stacks, title in STACKS.items():
        for code, preposition in CODE.items():
            case = f"tables/{code}/{stacks}"
            rows.append([title, preposition, results.ns(case), 1 / results.ratio(case),
                         system_calls_cell(results, case)])
    yield Table("Unwind tables: speed",
                "One warm walk by `sigwalk::unwind(tables, ...)`, against `unw_backtrace`.",
                ["Stacks", "Frame pointers", "ns", "libunwind ÷ sigwalk", "System calls"], rows,
                label_columns=2)


def targets(results: Results) -> Iterator[Target]:
    for code, bound in LEAST_SPEEDUP.items():
        place, case = f"Tables, {CODE[code]} frame pointers", f"tables/{code}/warm/64"
        yield at_least(f"{place}: libunwind ÷ sigwalk", 1 / results.ratio(case), bound)
        yield no_system_calls(place, results, case)
