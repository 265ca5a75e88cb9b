"""From an address to a name."""

from typing import Iterator

from report.results import Results
from report.table import Cell, Table

ORDER = 75

MODULES = {"program": "A small program", "llvm": "libLLVM"}
CALLS = {"first": "The process's first", "new": "A new address", "repeated": "A repeated address"}


def tables(results: Results) -> Iterator[Table]:
    rows: list[list[Cell]] = [
        [module_title, call_title, results.figure(f"names/{module}", f"{call}_ns"),
         1 / results.figure(f"names/{module}", f"{call}_ratio")]
        for module, module_title in MODULES.items() for call, call_title in CALLS.items()]
    yield Table("Names", "One call of `symbolize`, among 64 functions, against `absl::Symbolize`.",
                ["Module", "Call", "ns", "abseil ÷ sigwalk"], rows, label_columns=2)
