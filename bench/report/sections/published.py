"""The figures of Pavel Labath's post to libc-coord, 18 September 2026, beside ours."""

import mmap
from typing import Iterator

from report.results import Results
from report.table import Table

ORDER = 10

PUBLISHED = [
    ("Unwinding one frame, ns", "130"),
    ("`process_vm_readv`, 1 page, ns", "1,800"),
    ("`process_vm_readv`, 2 pages, ns", "2,200"),
    ("`process_vm_readv`, 10 pages, ns", "4,600"),
    ("One call ÷ one frame", "14"),
    ("Mean frame, bytes", "329"),
    ("Frames a page", "12"),
    ("Slowdown from one probe a page", "2"),
]


def our_figures(results: Results, condition: str) -> list[float]:
    """In the order of PUBLISHED."""
    frame_ns = results.ns(f"strategy/unchecked/{condition}/64") / 64
    call_ns = [results.ns(f"probe/process_vm_readv/{condition}/{pages}") for pages in (1, 2, 10)]
    frame_bytes = results.figure(f"strategy/unchecked/{condition}/512", "frame_bytes")
    return [frame_ns, *call_ns, call_ns[0] / frame_ns, frame_bytes, mmap.PAGESIZE / frame_bytes,
            results.ratio(f"strategy/per_page/{condition}/64")]


def tables(results: Results) -> Iterator[Table]:
    rows = zip(PUBLISHED, our_figures(results, "warm"), our_figures(results, "cold"))
    yield Table("The published figures",
                "Published by Pavel Labath on libc-coord. Our frames are the unchecked loop's.",
                ["", "Published", "Warm", "Cold"],
                [[*published, warm, cold] for published, warm, cold in rows], label_columns=2)
