"""Lays out a round: how many pairs, on which tasks, with which parts on each side."""

from math import ceil

from crucible.search.explore.combinations import Sides, draw_sides
from crucible.search.explore.crowding import NARROWEST
from crucible.search.explore.evidence import Evidence
from crucible.search.explore.parts import Parts
from crucible.search.explore.steps import Funds

SMALLEST_ROUND, AMPLE_ROUND = 16, 100
ROUNDS, MOST_ROUNDS = 24, 100


def lay_out(
    parts: Parts, evidence: Evidence, trial: list[int], funds: Funds, exploring: float, seed: int
) -> list[tuple[Sides, tuple[str, ...]]]:
    """`exploring` is how many episodes are still meant for it."""
    count, together = _shape(evidence, trial, funds, exploring)
    schedule = evidence.schedule
    suspects = evidence.crashes.suspects() & parts.open - parts.barred.keys()
    chosen = schedule.choose(count * together, evidence.value.tasks.noisiness())
    if lead := evidence.checks.lead(parts.open | parts.working):
        chosen[::3] = lead[0]
    tasks = [schedule.names[task] for task in chosen.tolist()]
    # The oldest go first, so that a crowded pool empties.
    width = round(evidence.width)
    waiting = set([part for part in trial if part in parts.open][width:]) - suspects
    trial = [part for part in trial if part not in waiting]
    probes = 0 if suspects or len(trial) < NARROWEST else evidence.crowding.share
    pairs = draw_sides(parts, trial, suspects, count, probes, seed)
    return [(sides, tuple(tasks[number::count])) for number, sides in enumerate(pairs)]


def _shape(evidence: Evidence, trial: list[int], funds: Funds, exploring: float) -> tuple[int, int]:
    """The number of pairs of combinations, and the episodes of each combination."""
    size = max(SMALLEST_ROUND, min(exploring / ROUNDS + len(trial), 4 * len(trial) + 8))
    if evidence.value.may_wreck(trial):
        size = min(size, SMALLEST_ROUND + len(trial))
    size = max(size, min(AMPLE_ROUND, exploring / MOST_ROUNDS))
    # Slow starts and idle jobs cost time, but a large early round may waste money.
    most = min(exploring / (2 * len(trial) + 8), 4 + evidence.episodes / 4)
    together = max(1, min(ceil(4 * funds.startup - 0.5), int(most)))
    size = max(size, 4 * together, min(funds.jobs, exploring / 4))
    size = min(size, max(SMALLEST_ROUND, exploring))
    if funds.episodes is not None:
        size = min(size, max(0, funds.episodes))
    together = max(1, min(together, int(size / 2)))
    return int(size / together / 2), together
