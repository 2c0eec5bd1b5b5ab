"""Episodes per true KEEP: the production rule beside its rivals, in simulated campaigns."""

from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from benchmarks.yardstick import chart
from benchmarks.yardstick.campaigns import Crucible, Maker, Result, run
from benchmarks.yardstick.hazards import HAZARDS, false_keeps
from benchmarks.yardstick.rivals import FamilyBootstrap, OneStandardError, PairedBetting, ScoreRose
from benchmarks.yardstick.tables import table
from benchmarks.yardstick.untidy import FALSE_KEEPS, TRUE_KEEPS, Case
from benchmarks.yardstick.worlds import AIRLINE, CONSULTED, HELD_OUT, TELECOM, World

SEED = 2027
"""Tuning used other seeds."""
CAMPAIGNS, OTHER_CAMPAIGNS, JOBS_CAMPAIGNS, HAZARD_ATTEMPTS = 500, 60, 40, 1500
CHART = Path(__file__).parents[2] / "docs/img/yardstick.svg"


def section() -> str:
    with ProcessPoolExecutor(2) as pool:
        parts = [part(pool) for part in (headline, other_worlds, hazards, untidy, speculation)]
    return "\n\n".join(parts) + "\n"


def rules(world: World) -> dict[str, Maker]:
    cached = 7 if world == TELECOM else 6
    return {
        "Crucible": Crucible,
        "Keep if the score rose (1 trial; autoresearch, OpenEvolve)": partial(ScoreRose, trials=1),
        "One standard error (4 trials, stored baseline; cap-evolve)": partial(
            OneStandardError, trials=4
        ),
        "Original Crucible (family bootstrap at 95%, 5 trials)": partial(
            FamilyBootstrap, trials=5, cache=False
        ),
        "Original with its row cache (6 trials, 7 on telecom)": partial(
            FamilyBootstrap, trials=cached
        ),
        "Paired betting (stops only to KEEP, 7 trials at most; after PACE)": partial(
            PairedBetting, trials=7
        ),
    }


def headline(pool: Executor) -> str:
    parts = [
        "## Episodes per true KEEP",
        "Every episode paid for in a campaign, in both arms, over the real improvements kept. "
        f"Each figure comes from {CAMPAIGNS:,} simulated campaigns, with its 95% interval. "
        "Crucible's row runs the referee that `crucible search` calls, at its defaults; the other "
        "rules are simulated from their descriptions. [Statistics](statistics.md#the-yardstick) "
        "describes the simulated world. Command: `python -m benchmarks.yardstick`.",
    ]
    for world in (AIRLINE, TELECOM):
        first = pool.submit(run, world, partial(Crucible, version=1), CAMPAIGNS, SEED)
        made = pool.map(partial(run, world, campaigns=CAMPAIGNS, seed=SEED), rules(world).values())
        results = dict(zip(rules(world), made, strict=True))
        ours = results["Crucible"]
        if world == AIRLINE:
            chart.draw(results, CHART)
        worse, equal, better = ours.episodes.sum(axis=0) / ours.tried.sum(axis=0)
        parts += [
            f"### The {world.name} profile",
            table(
                ("Rule", "False KEEP", "Power", "Episodes per true KEEP", "Over Crucible"),
                (
                    (name, *figures(result), f"{result.cost[0] / ours.cost[0]:.2f}x")
                    for name, result in results.items()
                ),
            ),
            f"Crucible spends {worse:.0f} episodes on a worse candidate, {equal:.0f} on an equal "
            f"one and {better:.0f} on a better one. Beside rule version 1 on the same luck, which "
            "guards against no untidy evaluation, its episodes per true KEEP differ by "
            f"{ours.cost[0] / first.result().cost[0] - 1:+.1%}.",
        ]
    return "\n\n".join(parts)


def world_row(world: World) -> tuple[str, ...]:
    ours = run(world, Crucible, OTHER_CAMPAIGNS, SEED)
    name = world.name + " †" * (world in CONSULTED)
    if not ours.power[0]:
        return (name, *figures(ours)[:2], "none kept", "", "")
    costs = (at_equal_power(world, ours.power[0], cache) for cache in (False, True))
    return (name, *figures(ours), *(f"{cost / ours.cost[0]:.1f}x ({note})" for cost, note in costs))


def other_worlds(pool: Executor) -> str:
    head = ("World", "False KEEP", "Power", "Episodes per true KEEP", "Original", "With its cache")
    return "\n\n".join(
        [
            "### Other worlds",
            f"{OTHER_CAMPAIGNS} campaigns each. The last two columns give the original rule's "
            "episodes per true KEEP over Crucible's, with its trials interpolated to the same "
            "power. Where no number of trials gives that power, its own is shown. Worlds marked † "
            "shaped a part of the rule; the others are held out.",
            table(head, pool.map(world_row, HELD_OUT + CONSULTED)),
        ]
    )


def at_equal_power(world: World, power: float, cache: bool) -> tuple[float, str]:
    """The original rule's cost at this power, and a note on how it got there."""
    points: list[tuple[float, float, int]] = []
    for trials in (1, 2, 3, 4, 6, 8, 12, 16, 24, 36):
        make = partial(FamilyBootstrap, trials=trials, cache=cache)
        result = run(world, make, OTHER_CAMPAIGNS, SEED)
        points.append((result.power[0], result.cost[0], trials))
        if result.power[0] >= power or world.rewards == "deterministic":
            break
    reached, cost, trials = points[-1]
    if len(points) == 1 or reached < power:
        return cost, f"{trials} trial{'s' * (trials > 1)}, power {reached:.2f}"
    powers, costs, counts = zip(*points[-2:], strict=True)
    return float(np.interp(power, powers, costs)), f"{np.interp(power, powers, counts):.1f} trials"


def share(kept: int) -> tuple[str, str]:
    test = binomtest(kept, HAZARD_ATTEMPTS)
    return f"{test.statistic:.1%}", "{:.1%} to {:.1%}".format(*test.proportion_ci())


def hazard_row(name: str) -> tuple[str, ...]:
    return name, *share(sum(false_keeps(HAZARDS[name], HAZARD_ATTEMPTS, SEED)))


def case_row(name: str, case: Case) -> tuple[str, ...]:
    return name, *share(sum(map(case, range(SEED, SEED + HAZARD_ATTEMPTS))))


def untidy(pool: Executor) -> str:
    false, true = (pool.map(case_row, each, each.values()) for each in (FALSE_KEEPS, TRUE_KEEPS))
    return "\n\n".join(
        [
            "### Untidy evaluations",
            f"{HAZARD_ATTEMPTS:,} simulated measurements each, with no stored rates. In the first "
            "table no candidate should pass, and the bound is 5%.",
            table(("Evaluation", "False KEEP or ELIGIBLE", "95% interval"), false),
            "In the second table every candidate should pass. Sealed runs are sized from a KEEP "
            "on train, as `crucible attest` sizes them.",
            table(("Evaluation", "KEEP or ELIGIBLE", "95% interval"), true),
        ]
    )


def hazards(pool: Executor) -> str:
    return "\n\n".join(
        [
            "### False KEEPs under hazards",
            f"{HAZARD_ATTEMPTS:,} attempts each, with candidates whose true gain is zero and rates "
            "stored from 4 trials. The bound is 5%. Episodes that finish out of order are no "
            "hazard: the referee reads rows by slot, and never sees when they arrived.",
            table(("Hazard", "False KEEP", "95% interval"), pool.map(hazard_row, HAZARDS)),
        ]
    )


def jobs_row(jobs: int) -> tuple[str, ...]:
    result = run(AIRLINE, partial(Crucible, jobs=jobs), JOBS_CAMPAIGNS, SEED)
    paid, attempts = result.episodes.sum(), result.tried.sum()
    wasted, waves = 1 - result.used.sum() / paid, result.waves.sum() / attempts
    return str(jobs), f"{paid / attempts:.0f}", f"{wasted:.0%}", f"{waves:.1f}"


def speculation(pool: Executor) -> str:
    return "\n\n".join(
        [
            "### Speculation",
            "Jobs beyond a batch run guesses at the next batches. That buys time with episodes, "
            f"and never changes a verdict. {JOBS_CAMPAIGNS} airline campaigns; a wave is the time "
            "of one episode.",
            table(
                ("`--jobs`", "Episodes per attempt", "Wasted", "Waves per attempt"),
                pool.map(jobs_row, (8, 16, 64)),
            ),
        ]
    )


def figures(result: Result) -> tuple[str, str, str]:
    return (
        "{:.1%} ± {:.1%}".format(*result.false_keeps),
        "{:.3f} ± {:.3f}".format(*result.power),
        "{:,.0f} ± {:,.0f}".format(*result.cost),
    )
