"""The README's chart: what each rule pays for a true KEEP."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from benchmarks.yardstick.campaigns import Result

OURS, SOUND, UNSOUND = "#0969da", "#6e7781", "#d0d7de"


def draw(results: Mapping[str, Result], path: Path) -> None:
    """The first result is ours."""
    figure = Figure(figsize=(8.6, 3.5), layout="constrained")
    axes, ours = figure.subplots(), next(iter(results))
    for place, (name, result) in enumerate(sorted(results.items(), key=lambda item: item[1].cost)):
        (cost, error), (false, _), (power, _) = result.cost, result.false_keeps, result.power
        colour = OURS if name == ours else SOUND if false <= 0.05 else UNSOUND
        axes.barh(name.partition(" (")[0], cost, xerr=error, color=colour, error_kw={"lw": 0.8})
        label = f"{cost:,.0f} (false KEEPs {false:.1%}, power {power:.2f})"
        weight = "bold" if name == ours else "normal"
        axes.text(cost + error + 50, place, label, va="center", size=9, weight=weight)
    axes.set_xlim(0, 1.8 * max(result.cost[0] for result in results.values()))
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    axes.set_title("Episodes per true KEEP", loc="left", weight="bold")
    axes.set_xlabel(
        "Simulated campaigns, airline profile. Pale: keeps over 5% of changes that do nothing.",
        loc="left",
        size=8,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"svg.hashsalt": "yardstick", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
