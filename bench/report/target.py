"""A bound that the project holds itself to."""

import math
from dataclasses import dataclass, replace

from report.results import Results
from report.table import system_calls_cell


@dataclass
class Target:
    name: str
    bound: str
    measured: str  # Empty, as is the verdict, if its cases did not run.
    verdict: str


def _judge(name: str, bound: str, figure: float, is_met: bool) -> Target:
    if math.isnan(figure):
        return Target(name, bound, "", "")
    return Target(name, bound, f"{figure:.2f}", "met" if is_met else "**missed**")


def at_most(name: str, figure: float, bound: float) -> Target:
    return _judge(name, f"at most {bound:g}", figure, figure <= bound)


def at_least(name: str, figure: float, bound: float) -> Target:
    return _judge(name, f"at least {bound:g}", figure, figure >= bound)


def no_system_calls(place: str, results: Results, case: str) -> Target:
    target = at_most(f"{place}: system calls", results.system_calls(case), 0)
    return replace(target, bound="none", measured=system_calls_cell(results, case))


def near_unchecked(place: str, results: Results, case: str, bound: float) -> list[Target]:
    """At most `bound` times the unchecked loop, with no system call."""
    return [at_most(f"{place}: time ÷ unchecked", results.ratio(case), bound),
            no_system_calls(place, results, case)]
