"""Google Benchmark's JSON, with each case's repetitions reduced to one figure."""

import json
import math
import statistics
from typing import Any

Run = dict[str, Any]


class Results:
    def __init__(self, json_text: str) -> None:
        document = json.loads(json_text)
        self.context: dict[str, Any] = document["context"]
        self._runs: dict[str, list[Run]] = {}
        self._errors: dict[str, str] = {}
        for run in sorted(document["benchmarks"], key=lambda run: int(run["family_index"])):
            name = run["run_name"].partition("/iterations:")[0]
            runs = self._runs.setdefault(name, [])
            if run.get("error_occurred"):
                self._errors[name] = run["error_message"]
            elif run["run_type"] == "iteration" or (not runs and run["aggregate_name"] == "median"):
                runs.append(run)

    def _values(self, case: str, key: str) -> list[Any]:
        runs = [] if case in self._errors else self._runs.get(case, [])
        return [run[key] for run in runs if key in run]

    def figure(self, case: str, counter: str) -> float:
        """The median; NaN if the case did not run or has no such counter."""
        return float(statistics.median(self._values(case, counter) or [math.nan]))

    def total(self, case: str, counter: str) -> float:
        """The sum over the repetitions; NaN as for figure()."""
        return float(sum(self._values(case, counter) or [math.nan]))

    def ns(self, case: str) -> float:
        """The lower quartile, as a busy neighbour only ever adds time."""
        times = sorted(self._values(case, "real_time")) or [math.nan]
        return float(times[len(times) // 4])

    def ratio(self, case: str) -> float:
        """The case's time over its reference's, from turns taken side by side."""
        return self.figure(case, "ratio")

    def system_calls(self, case: str) -> float:
        """The most that any repetition made in a walk."""
        return float(max(self._values(case, "system_calls"), default=math.nan))

    def label(self, case: str) -> str:
        return str(next(iter(self._values(case, "label")), ""))

    def is_unavailable(self, case: str) -> bool:
        return self._errors.get(case, "").startswith("unavailable")

    def failures(self) -> dict[str, str]:
        return {case: why for case, why in self._errors.items() if not self.is_unavailable(case)}

    def parts(self, prefix: str, position: int) -> list[str]:
        """The distinct parts at `position` in the names that start with `prefix`."""
        names = (name for name in self._runs if name.startswith(prefix))
        return list(dict.fromkeys(name.split("/")[position] for name in names))
