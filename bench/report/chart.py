"""The chart: one walk of 64 frames by each strategy and peer, warm and cold."""

import math
from pathlib import Path

from report.results import Results
from report.sections.strategies import NAMES
from report.table import text_of

COLORS = {"sigwalk": "#d1495b", "strategy": "#8d99ae", "peer": "#30638e"}


def draw_chart(results: Results, path: Path) -> bool:
    """Returns False, and draws nothing, if none of its cases ran."""
    rows = [(group, name) for group in ("strategy", "peer")
            for name in results.parts(f"{group}/", 1)]
    panels = {}
    for condition in ("warm", "cold"):
        times = [(results.ns(f"{group}/{name}/{condition}/64"), group, name)
                 for group, name in rows]
        if bars := sorted(bar for bar in times if not math.isnan(bar[0])):
            panels[condition] = bars
    if not panels:
        return False

    # Slow to import, and most filters need no chart.
    from matplotlib.figure import Figure  # type: ignore[import]

    figure = Figure(figsize=(5.5 * len(panels), 4), constrained_layout=True)
    figure.suptitle("One walk of 64 frames (grey: other strategies; blue: other libraries)")
    all_axes = figure.subplots(1, len(panels), sharex=True, squeeze=False)[0]
    for axes, (condition, bars) in zip(all_axes, panels.items()):
        # Dots, as a bar's length means nothing on a logarithmic axis.
        for row, (ns, group, name) in enumerate(bars):
            axes.plot(ns, row, "o", markersize=9, color=COLORS.get(name, COLORS[group]))
            axes.annotate(text_of(ns), (ns, row), xytext=(9, 0), textcoords="offset points",
                          va="center")
        axes.set_yticks(range(len(bars)))
        axes.set_yticklabels([NAMES.get(name, name) for _, _, name in bars])
        axes.set(xscale="log", xlabel="nanoseconds", title=f"{condition.capitalize()} caches")
        axes.margins(x=0.3, y=0.07)
        axes.invert_yaxis()
        axes.grid(axis="x", color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)
    return True
