"""True gain for a fixed budget: the pooled search beside its rivals, in simulated campaigns."""

from pathlib import Path

import numpy as np

from benchmarks.climb.confirm import both
from benchmarks.climb.held_out import HELD_OUT, NULL
from benchmarks.climb.results import BEST_GUESS, FIRST_SEED, KEPT, PROVED, Results, in_parallel
from benchmarks.climb.tools import RIVALS
from benchmarks.climb.worlds import TUNED

CAMPAIGNS, MAIN = 100, 3000
BUDGETS = (500, 1000, MAIN, 10_000)
CONFIRMED, CONFIRMED_IN = 8, (("Lines", 1000), ("Bundles", MAIN))
CHART = Path(__file__).parents[2] / "docs/img/climb.svg"
TOOLS = (*RIVALS, BEST_GUESS, PROVED)


def section(campaigns=CAMPAIGNS, processes=None) -> str:
    from benchmarks.climb import chart

    budgets = dict.fromkeys(TUNED, BUDGETS) | dict.fromkeys(HELD_OUT, (1000, MAIN))
    results = Results(budgets | dict.fromkeys(NULL, (MAIN,)), campaigns, processes)
    chart.draw(results, MAIN, CHART)
    parts = [
        "## Gain for a fixed budget",
        f"Points of true gain, as the mean of {campaigns} simulated campaigns with its standard "
        "error. The budget counts every episode, proofs included, and each proposal at its price "
        "in episodes. All tools get the same proposals. GEPA is the real `gepa` package, and "
        "Single is the rule of release 0.1.0. The best guess and the proved head come from the "
        "same pooled campaign, which runs the explorer and the rule that `crucible search` calls. "
        "The ratios are to the best rival. [The pooled search](search.md#the-simulated-worlds) "
        "describes the worlds. Command: `make bench ARGS=climb`.",
    ]
    for budget in (MAIN, 1000, 10_000):
        parts += [f"### At a budget of {budget:,}", gains(results, TUNED, budget)]
    parts += [f"### The budget that matches GEPA at {MAIN:,}", matching(results)]
    for budget in (MAIN, 1000):
        title = f"### Worlds that were never tuned on, at {budget:,}"
        parts += [title, gains(results, HELD_OUT, budget)]
    parts += [f"### Campaigns that keep anything when no edit helps, at {MAIN:,}", nulls(results)]
    parts += ["### Through the real command", confirmation(min(campaigns, CONFIRMED), processes)]
    return "\n\n".join(parts) + "\n"


def table(titles, rows):
    lines = [titles, ["---"] + ["---:"] * (len(titles) - 1), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def gains(results, names, budget):
    def row(name):
        means = {tool: results.mean(name, tool, budget) for tool in TOOLS}
        cells = [f"{means[tool]:.1f} ± {results.error(name, tool, budget):.1f}" for tool in TOOLS]
        best = results.best_rival(name, budget)
        ours = (means[BEST_GUESS], means[PROVED]) if best > 0.05 else ()
        ratios = ", ".join(f"{mean / best:.2f}" for mean in ours)
        return [name, *cells, ratios, f"{results.mean(name, KEPT, budget):.0%}"]

    return table(["World", *TOOLS, "Ratios", "Proved anything"], map(row, names))


def matching(results):
    def row(name):
        gain = results.mean(name, "GEPA", MAIN)
        needed = [results.budget_to_reach(name, tool, gain) for tool in (BEST_GUESS, PROVED)]
        cells = [f"{round(x, -1):,.0f} ({x / MAIN:.0%})" if x else "never" for x in needed]
        return [name, f"{gain:.1f}", *cells]

    note = f"Interpolated between budgets of {', '.join(f'{budget:,}' for budget in BUDGETS)}."
    return f"{table(['World', 'Gain', BEST_GUESS, PROVED], map(row, TUNED))}\n\n{note}"


def nulls(results):
    columns = [*(f"{tool} kept" for tool in RIVALS), KEPT]
    rows = [[name, *(f"{results.mean(name, x, MAIN):.0%}" for x in columns)] for name in NULL]
    return table(["World", *RIVALS, "Pooled (alpha is 5%)"], rows)


def confirmation(count, processes):
    def row(name, budget):
        jobs = [(name, budget, FIRST_SEED + number) for number in range(count)]
        found = np.array(in_parallel(both, jobs, processes))
        errors = found.std(0, ddof=1) / count**0.5
        cells = [
            f"{mean:.1f} ± {error:.1f}" for mean, error in zip(found.mean(0), errors, strict=True)
        ]
        return [name, f"{budget:,}", *cells]

    titles = ["World", "Budget", BEST_GUESS, PROVED, "Simulated best guess", "Simulated, proved"]
    return (
        f"`crucible search` in a git repository, {count} campaigns a row, with a scripted producer "
        "that makes the same proposals. Episodes report a cost, and the budget is `max_cost_usd`. "
        "So few campaigns can show only a large gap.\n\n"
        + table(titles, [row(*each) for each in CONFIRMED_IN])
    )
