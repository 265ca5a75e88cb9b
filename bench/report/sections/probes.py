"""What each probe costs, and which kinds of page it gets wrong."""

from typing import Iterator

from report.results import Results
from report.table import Table, time_cell

ORDER = 20


def cost_table(results: Results) -> Table:
    probes = results.parts("probe/", 1)
    columns = [("warm", pages) for pages in sorted(results.parts("probe/", 3), key=int)]
    columns.append(("cold", "1"))
    return Table("Probes: cost", "Nanoseconds to probe so many readable pages.",
                 ["Probe", *(f"{pages} {condition}" for condition, pages in columns)],
                 [[probe, *(time_cell(results, f"probe/{probe}/{condition}/{pages}")
                            for condition, pages in columns)] for probe in probes])


def answer(results: Results, case: str) -> str:
    if results.is_unavailable(case):
        return "n/a"
    said = results.label(case)
    truth = "yes" if results.figure(case, "loads") == 1 else "no"
    return said if said in ("", truth) else f"**{said.upper()}**"


def truth_table(results: Results) -> Table:
    probes = results.parts("truth/", 1)
    rows = []
    for kind in results.parts("truth/", 2):
        cases = [f"truth/{probe}/{kind}" for probe in probes]
        loads = {results.figure(case, "loads") for case in cases}
        truth = "yes" if 1 in loads else "no" if 0 in loads else "n/a"
        rows.append([kind, truth, *(answer(results, case) for case in cases)])
    # Keeps the table within a terminal.
    names = [probe.removeprefix("process_vm_").removeprefix("MADV_") for probe in probes]
    return Table("Probes: truth",
                 "Can the page be read? Bold capitals differ from a plain load; "
                 "n/a is what this machine lacks.", ["Page", "load", *names], rows)


def tables(results: Results) -> Iterator[Table]:
    yield cost_table(results)
    yield truth_table(results)
