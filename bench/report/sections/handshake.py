"""What the recipes for sampling beside a collector cost."""

from typing import Iterator

from report.results import Results
from report.table import Table, time_cell

ORDER = 90

CASES = {
    "pipe": "Round trip, pipe prototype",
    "futex": "Round trip, futex prototype",
    "shipped": "Round trip, `Handshake::pause`",
    "empty_scope": "An empty `DeferSamples` scope",
}


def tables(results: Results) -> Iterator[Table]:
    yield Table("Beside a collector",
                "A round trip pauses a spinning thread, releases it and sees it run again.",
                ["Operation", "ns"],
                [[title, time_cell(results, f"handshake/{case}")] for case, title in CASES.items()])
