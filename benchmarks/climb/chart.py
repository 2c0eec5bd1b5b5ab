"""The README's chart: what each search gains for the same budget."""

from textwrap import fill

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from benchmarks.climb.results import BEST_GUESS, PROVED
from benchmarks.climb.worlds import TUNED

BARS = {
    "Greedy": ("Keep if the score rose", "#d0d7de"),
    "GEPA": ("GEPA", "#6e7781"),
    PROVED: ("Crucible, proved", "#0969da"),
    BEST_GUESS: ("Crucible, best guess", "#80ccff"),
}


def draw(results, budget, path):
    figure = Figure(figsize=(9.6, 3.8), layout="constrained")
    axes, places, width = figure.subplots(), np.arange(len(TUNED)), 0.85 / len(BARS)
    for number, (tool, (label, colour)) in enumerate(BARS.items()):
        means = [results.mean(name, tool, budget) for name in TUNED]
        errors = [results.error(name, tool, budget) for name in TUNED]
        style = {"label": label, "color": colour, "yerr": errors, "error_kw": {"lw": 0.6}}
        bars = axes.bar(places + (number - 1.5) * width, means, width, **style)
        axes.bar_label(bars, fmt="%.0f", size=8, padding=1)
    axes.set_xticks(places, [fill(name, 11) for name in TUNED], size=9)
    axes.set_yticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.margins(y=0.18)
    axes.legend(frameon=False, fontsize=9, loc="upper left", ncols=len(BARS))
    axes.set_title(f"Points gained for the price of {budget:,} episodes", loc="left", weight="bold")
    axes.set_xlabel(
        "Simulated campaigns in nine worlds, with the same proposals. Lines are standard errors.",
        loc="left",
        size=8,
    )
    with matplotlib.rc_context({"svg.hashsalt": "climb", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
