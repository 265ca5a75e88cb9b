"""Markdown tables that leave out what was not measured."""

import math
from dataclasses import dataclass
from typing import Sequence, Union

from tabulate import tabulate

from report.results import Results

Cell = Union[str, float]


def text_of(cell: Cell) -> str:
    """Three significant digits, which is more than most machines can repeat."""
    if isinstance(cell, str):
        return cell
    if math.isnan(cell):
        return ""
    rounded = float(f"{cell:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{cell:#.3g}"


def count_cell(count: float) -> str:
    return "" if math.isnan(count) else f"{count:,.0f}"


def time_cell(results: Results, case: str) -> Cell:
    return "n/a" if results.is_unavailable(case) else results.ns(case)


def system_calls_cell(results: Results, case: str) -> str:
    if math.isnan(results.ns(case)):
        return ""
    calls = results.system_calls(case)
    return "not measured" if math.isnan(calls) else f"{calls:g}"


@dataclass
class Table:
    title: str
    note: str
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    label_columns: int = 1  # Those that hold no measurement.

    def markdown(self) -> str:
        """Empty if the table holds no measurement."""
        rows = [[text_of(cell) for cell in row] for row in self.rows]
        rows = [row for row in rows if any(row[self.label_columns:])]
        if not rows:
            return ""
        kept = [column for column in range(len(self.headers)) if any(row[column] for row in rows)]
        grid = tabulate([[row[column] for column in kept] for row in rows],
                        [self.headers[column] for column in kept], tablefmt="pipe",
                        disable_numparse=True, colalign=["left"] + ["right"] * (len(kept) - 1))
        return f"### {self.title}\n\n{self.note}\n\n{grid}\n"
