"""What comes after the trace: ids, profiles, and the heap profiler that joins them."""

from typing import Iterator

from report.results import Results
from report.table import Cell, Table

ORDER = 78

FORMATS = {".pb.gz": "pprof", ".folded": "Folded stacks", ".svg": "Flame graph"}


def tables(results: Results) -> Iterator[Table]:
    rows: list[list[Cell]] = []
    for stacks in (100_000, 1_000_000):
        for threads in (1, 2):
            case = f"stack_table/{stacks}/{threads}"
            rows.append([f"{stacks:,}", str(threads),
                         *(figure for name in ("hit", "miss", "bytes") for figure in
                           (results.figure(case, name),
                            1 / results.figure(case, f"{name}_ratio")))])
    yield Table("StackTable",
                "One `intern`, and a stack's memory, against a mutex and `absl::flat_hash_map`.",
                ["Stacks", "Threads", "Hit, ns", "abseil ÷ sigwalk", "Miss, ns", "abseil ÷ sigwalk",
                 "Bytes", "abseil ÷ sigwalk"], rows, label_columns=2)

    yield Table("Profile: ten times the stacks",
                "Adding 200,000 stacks, naming and writing them, against 20,000.",
                ["Format", "ms", "Time ÷ the smaller's", "MiB", "Memory ÷ the smaller's"],
                [[title, results.ns(f"profile/{ending}") / 1e6, results.ratio(f"profile/{ending}"),
                  results.figure(f"profile/{ending}", "kibibytes") / 1024,
                  results.figure(f"profile/{ending}", "memory_ratio")]
                 for ending, title in FORMATS.items()])

    programs = results.parts("heap/", 2)
    yield Table("The heap profiler: time",
                "A whole run, with the profile written, ÷ the program's time alone.",
                ["Program", "Alone, ms", "The example", "heaptrack", "heaptrack, without names"],
                [[name, results.ns(f"heap/slowdown/{name}") / 1e6,
                  *(results.figure(f"heap/slowdown/{name}", key)
                    for key in ("ours", "heaptrack", "raw"))] for name in programs])
    yield Table("The heap profiler: totals",
                "The largest difference from heaptrack among its top functions, in percent.",
                ["Program", "Own blocks, top 3", "Own bytes, top 3", "Bytes with callees, top 30"],
                [[name, *(100 * results.figure(f"heap/agreement/{name}", key)
                          for key in ("own_blocks", "own_bytes", "bytes_with_callees"))]
                 for name in programs])
