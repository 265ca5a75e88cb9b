"""The mean frame of a real program, beside the published one."""

from typing import Iterator

from report.results import Results
from report.table import Table, count_cell

ORDER = 15

CASE = "real_frames/sqlite"


def tables(results: Results) -> Iterator[Table]:
    yield Table("The mean frame of a real program",
                "Sampled by a timer and walked by unwind tables. The published mean is 329 bytes.",
                ["Program", "Mean frame, bytes", "Mean depth", "Samples", "Incomplete traces"],
                [["SQLite", results.figure(CASE, "frame_bytes"), results.figure(CASE, "depth"),
                  count_cell(results.total(CASE, "samples")),
                  count_cell(results.total(CASE, "incomplete"))]])
