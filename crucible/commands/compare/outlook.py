"""What a comparison expects to spend, said before it starts."""

import random
from collections.abc import Sequence
from math import inf
from statistics import fmean

from crucible.campaign.freeze import Experiment
from crucible.model.episodes import Row, Slot
from crucible.model.text import count
from crucible.rules.promotion import Design, rule_for
from crucible.store import refs
from crucible.store.chain import record_at
from crucible.store.comparisons import comparisons
from crucible.store.measurements import Measurement

SIMULATED_EPISODES = 600
RECENT = 5


def outlook(experiment: Experiment, design: Design, candidates: int, jobs: int) -> str:
    # The base's half is shared.
    scale, rows = (1 + candidates) / 2, _priced_rows(experiment)

    def bill(episodes: float) -> str:
        number = round(episodes * scale)
        costs = [row.usage.cost_usd for row in rows if row.usage.cost_usd]
        tokens = fmean(row.usage.tokens for row in rows) * number if rows else 0
        seconds = fmean(row.seconds for row in rows) * number / jobs if rows else 0
        parts = [
            f"${fmean(costs) * number:,.2f}" if costs else tokens and f"{tokens:,.0f} tokens",
            seconds >= 90 and f"{seconds / 60:,.0f} min",
        ]
        prices = ", ".join(part for part in parts if isinstance(part, str))
        return count(number, "episode") + (f" ({prices})" if prices else "")

    allowed = (experiment.contract.limits.max_episodes or inf) / scale
    most = min(allowed, rule_for(design).most_episodes)
    usual = _usual_episodes(design) if most > 0 else None
    said = f"Expect up to {bill(most)}."
    if usual and usual < most:
        said = f"Expect about {bill(usual)} if nothing differs, and up to {bill(most)}."
    return said if rows else f"{said} Their price is unknown until some have run."


def _usual_episodes(design: Design) -> float | None:
    """The mean of a few runs of the rule, in which both arms pass half of the time."""
    plain = design.metric.is_reward and not (design.metric.guards or design.deterministic)
    if design.promotion.method != "sequential" or not plain:
        return None
    draw, runs = random.Random(0), list[int]()
    while sum(runs) < SIMULATED_EPISODES:
        rule, rows = rule_for(design), dict[Slot, Row]()
        while wanted := rule.wanted():
            if len(rows) > 10 * SIMULATED_EPISODES:
                return None
            rows |= {slot: Row(**slot._asdict(), reward=draw.random() < 0.5) for slot in wanted}
            rule.consume(rows)
        runs.append(max(1, len(rows)))
    return fmean(runs)


def _priced_rows(experiment: Experiment) -> Sequence[Row]:
    """Rows of the same assay, from a recent comparison or the campaign's latest record."""
    repo, terms = experiment.repo, experiment.terms
    tip = refs.target(repo, refs.LOGS + terms.name)
    latest = [Measurement(record_at(repo, tip))] if tip else []
    for each in (*reversed(comparisons(repo)[-RECENT:]), *latest):
        if each.terms.assay == terms.assay and (
            rows := [row for row in each.rows() if row.status == "scored"]
        ):
            return rows
    return ()
