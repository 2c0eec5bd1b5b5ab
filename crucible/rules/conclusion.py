"""From the findings on the metric and its guards to a verdict."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import exp, fsum

from crucible.model.episodes import Row
from crucible.model.verdict import Verdict
from crucible.rules.checks import Checks, crash_as_check
from crucible.rules.design import Design
from crucible.rules.judgement import judge
from crucible.rules.measures import measures_of
from crucible.rules.pairs import Pair, family_means, mean, named_value, significant
from crucible.rules.test_result import Finding
from crucible.rules.vetoes import binomial_tail

REWARD_LEVEL = 0.05
PLAIN_LOSS, POSSIBLE_LOSS = 0.01, 0.3
"""While the sign test on an unguarded reward lies between these, more pairs are worth buying."""
GRID = [step / 10 for step in range(-50, 51)]
"""Standard errors around an estimate."""


def checks_of(design: Design, pairs: Sequence[Pair]) -> list[Checks]:
    found = [Checks(pairs, design.promotion.checks)]
    if not design.metric.is_reward and any(pair.candidate.status == "crash" for pair in pairs):
        found.append(Checks([Pair(*map(crash_as_check, pair)) for pair in pairs], None))
    return found


def failed_checks(design: Design, pairs: Sequence[Pair], *, audited: bool) -> dict[str, list[str]]:
    earlier = design.stored.checks if design.sealed else None
    return _lost_reward(design, pairs) | {
        name: tasks
        for checks in checks_of(design, pairs)
        for name, tasks in checks.failed(audited=audited, earlier=earlier).items()
    }


def conclude(
    design: Design,
    findings: Sequence[Finding],
    failed: Mapping[str, Sequence[str]],
    overspent: Sequence[str],
) -> Verdict:
    """KEEP or REJECT. The findings are the metric's, and then those of the guards that ran."""
    main, *guards = findings
    test, plain = main.test, _plain_gain(main)
    if test and plain is not None and not design.metric.is_reward:
        # The bounds are those of the clipped differences, which can lie beside the plain mean.
        lower, upper = test.lower_bound, test.upper_bound
        if lower is not None and upper is not None:
            test = test._replace(lower_bound=min(lower, plain), upper_bound=max(upper, plain))
    verdict = judge(
        design.promotion, design.margin, test, main.means, failed, overspent, design.metric
    )
    reasons, bounds = list(verdict.reasons), {}
    if main.obstacle and test and not test.worse:
        reasons[0] = main.obstacle
    for guard, finding in zip(measures_of(design)[1:], guards, strict=False):
        bound = finding.test.lower_bound if finding.test else None
        bounds[guard.name] = None if bound is None else significant(round(bound, 12))
        if finding.test and not finding.test.better:
            reasons += filter(None, [f"guard_failed:{guard.name}", finding.obstacle])
    update = {
        "verdict": "REJECT" if reasons else "KEEP",
        "reasons": tuple(reasons),
        "pairs": main.pairs,
        "guard_bounds": bounds,
        "counted_once": any(finding.counted_once for finding in findings),
        "corrected_improvement": None if reasons else _corrected(design, verdict, main),
    }
    return verdict.model_copy(update=update)


def described(
    design: Design, verdict: Verdict, rows: Sequence[Row], pairs: Sequence[Pair]
) -> Verdict:
    """With what every verdict says about its rows."""
    crashed = [row.arm for row in rows if row.status == "crash"]
    update: dict[str, object] = {
        "method": design.promotion.method,
        "episodes_used": len(rows),
        "metric": design.metric.name,
        "goal": design.metric.goal,
        "crashes": (crashed.count("baseline"), crashed.count("candidate")),
    }
    if verdict.verdict != "INVALID":
        paired = [row for pair in pairs for row in pair]
        update["other_means"] = _other_means(design, paired or rows)
    return verdict.model_copy(update=update)


def may_lose_reward(design: Design, pairs: Sequence[Pair]) -> bool:
    """Whether more pairs would tell a fall of the unguarded reward from noise."""
    lost, chance = _reward_losses(design, pairs)
    return bool(lost) and not design.deterministic and PLAIN_LOSS < chance <= POSSIBLE_LOSS


def _lost_reward(design: Design, pairs: Sequence[Pair]) -> dict[str, list[str]]:
    """An agent that does nothing is cheap and fast, so an unguarded reward may not clearly fall."""
    lost, chance = _reward_losses(design, pairs)
    return {"reward": lost} if lost and (design.deterministic or chance <= REWARD_LEVEL) else {}


def _reward_losses(design: Design, pairs: Sequence[Pair]) -> tuple[list[str], float]:
    """If an unguarded reward fell, the tasks that lost, and the chance of so many losses."""
    if "reward" in (design.metric.name, *design.metric.no_worse):
        return [], 1
    rated = [pair for pair in pairs if all(named_value(row, "reward") is not None for row in pair)]
    if fsum(pair.gain for pair in rated) >= -1e-9:
        return [], 1
    lost = [pair.task for pair in rated if pair.gain < 0]
    return sorted(set(lost)), binomial_tail(len(lost), sum(pair.gain != 0 for pair in rated))


def _plain_gain(finding: Finding) -> float | None:
    before, after = finding.means
    return mean(after) - mean(before) if before else None


def _corrected(design: Design, verdict: Verdict, finding: Finding) -> float | None:
    """The posterior mean under a Cauchy prior at no gain, half a standard error wide.

    A posterior does not depend on why the pairs stopped. This prior takes up to two thirds from a
    gain that has only just won, and half a standard error from one of four.
    """
    gain, error = verdict.improvement, finding.standard_error
    if gain is None or not error:
        return gain
    points = [gain / error + step for step in GRID]
    weights = [exp(-(step**2) / 2) / (0.25 + z * z) for step, z in zip(GRID, points, strict=True)]
    shrunk = error * fsum(w * z for w, z in zip(weights, points, strict=True)) / fsum(weights)
    corrected = min(gain, max(shrunk, verdict.lower_bound or 0))
    return round(corrected, 6) if design.metric.is_reward else significant(corrected)


def _other_means(
    design: Design, rows: Iterable[Row]
) -> dict[str, tuple[float | None, float | None]]:
    values: dict[str, tuple[list[tuple[str, float]], ...]] = defaultdict(lambda: ([], []))
    standing = {"cost_usd", "tokens", "reward", *design.metric.no_worse} - {design.metric.name}
    for row in rows:
        for name in standing.union(row.metrics):
            if (found := named_value(row, name)) is not None and row.arm != "start":
                values[name][row.arm == "candidate"].append((row.task, found))
    values.pop(design.metric.name, None)
    if not any(found for arm in values.get("tokens", ()) for _, found in arm):
        values.pop("tokens", None)

    def average(scores: Sequence[tuple[str, float]]) -> float | None:
        return significant(mean(family_means(scores, design.families))) if scores else None

    return {name: (average(arms[0]), average(arms[1])) for name, arms in sorted(values.items())}
