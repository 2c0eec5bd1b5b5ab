"""Tests one measure on a finished table of rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import fsum, inf

from crucible.model.episodes import Row
from crucible.rules.design import Design
from crucible.rules.mean_test import mean_test
from crucible.rules.measures import Measure, is_pass_fail, pair_means, plain_means
from crucible.rules.pairs import Pair, family_means, mean, pair_up, task_weights
from crucible.rules.repeats import Repeats, related_tasks
from crucible.rules.test_result import Finding, TestResult

NO_VARIATION = "repeats_do_not_vary"
MEAN_NOT_BETTER = "mean_not_better"
FAULTS = "gain_rests_on_retries"
RARE_LOSS = "rare_loss_possible"
CLIP_MEDIANS = 3
"""An unbounded measure's differences are clipped at this many times their median size."""
TELLING_COPIES = 8
"""With fewer repeats, a table may show no variation by chance."""

Table = dict[str, list[tuple[float, float]]]
"""For each task, the baseline's and the candidate's scores, matched one to one."""


def judge_table(design: Design, measure: Measure, rows: Sequence[Row], lost: int = -1) -> Finding:
    """Lost episodes count against the candidate if `lost` is -1, and for it if that is 1."""

    def score(row: Row) -> float:
        if row.status != "infra":
            return measure.score(row)
        return measure.best if (row.arm == "candidate") == (lost > 0) else measure.worst

    def first_try(row: Row) -> float:
        return measure.first_try(row) if row.status == "scored" else score(row)

    repeats = Repeats(measure)
    for row in rows:
        repeats.add(row)
    table = _table(measure, rows, score)
    lossless = measure.margin and all(b <= a for each in table.values() for b, a in each)
    trusted = measure.exact or (lossless and not repeats.candidate_replays)
    once = (repeats.copies or 0) >= TELLING_COPIES and not trusted
    arms = [[(row.task, score(row)) for row in arm] for arm in _arms(rows)]
    means = plain_means(arms, design.families)
    gain, pairs = mean(means[1]) - mean(means[0]), sum(map(len, table.values()))
    # A sealed pack also claims that the gain carries over, which takes several families.
    if measure.exact and not (design.sealed and len(table) > 1 and not measure.margin):
        tiny = 1e-12 * max(map(abs, [*means[0], measure.margin]))
        test = TestResult(gain + measure.margin > tiny, gain < -tiny, gain, gain)
        return Finding(test, means, pairs)
    shared = {} if trusted else repeats.shared_draws(related_tasks(design))
    test_of = partial(_test, design, measure, shared)
    test = test_of(table, once=once, of_mean=not measure.exact)
    as_retried = test.better
    if test.better and any(row.faults and row.status == "scored" for row in rows):
        tried = _table(measure, rows, first_try)
        test = _both(test, test_of(tried, once=once, of_mean=not measure.exact))
    obstacle = None
    if test.better and gain + measure.margin <= 0:
        test, obstacle = test._replace(better=False), MEAN_NOT_BETTER
    elif as_retried and not test.better:
        obstacle = FAULTS
    elif once and not test.better and gain + measure.margin > 0:
        obstacle = NO_VARIATION
    elif not test.better and gain + measure.margin > 0 and not measure.exact:
        obstacle = RARE_LOSS if test_of(table, once=False, of_mean=False).better else None
    return Finding(test, means, pairs, once, obstacle)


def judge_copies(
    design: Design, measure: Measure, pairs: Sequence[Pair], repeats: Repeats
) -> Finding:
    """Ends a bet whose repeats were copies. The pack's mean is then known, and may be luck."""
    rows = [row for pair in pairs for row in pair]
    test_of = partial(_test, design, measure, repeats.shared_draws(related_tasks(design)))
    tests = [
        test_of(_table(measure, rows, score), once=True, of_mean=measure.margin > 0)
        for score in (measure.score, measure.first_try)[: 1 + any(row.faults for row in rows)]
    ]
    test, means = _both(tests[0], tests[-1]), pair_means(measure, pairs, design.families)
    ahead = mean(means[1]) - mean(means[0]) + measure.margin > 0
    obstacle = None if test.better == ahead else NO_VARIATION if ahead else MEAN_NOT_BETTER
    return Finding(test._replace(better=test.better and ahead), means, len(pairs), True, obstacle)


def pair_in_order(rows: Iterable[Row]) -> list[Pair]:
    """Pair each task's rows by rank, because two result files may number trials differently."""
    return pair_up(
        row if row.trial == rank else row.model_copy(update={"trial": rank})
        for arm in _arms(rows)
        for trials in _by_task(arm).values()
        for rank, row in enumerate(trials)
    )


def _arms(rows: Iterable[Row]) -> list[list[Row]]:
    rows = sorted(rows, key=lambda row: row.slot)
    return [[row for row in rows if row.arm == arm] for arm in ("baseline", "candidate")]


def _by_task(rows: Iterable[Row]) -> dict[str, list[Row]]:
    tasks = defaultdict(list)
    for row in rows:
        tasks[row.task].append(row)
    return tasks


def _table(measure: Measure, rows: Iterable[Row], score: Callable[[Row], float]) -> Table:
    """Where an arm has more trials of a task than the other, they are averaged in groups."""
    baseline, candidate = map(_by_task, _arms(rows))
    table: Table = {}
    for task in baseline:
        arms = baseline[task], candidate[task]
        count = min(map(len, arms))
        table[task] = []
        for first in range(count):
            before, after = (arm[first::count] for arm in arms)
            if all(row.status == "crash" for row in before + after):
                table[task].append((-inf, -inf))  # no result: it favours neither arm
            else:
                table[task].append((mean(map(score, before)), mean(map(score, after))))
    return table


def _test(
    design: Design,
    measure: Measure,
    shared: Mapping[str, str],
    table: Table,
    *,
    once: bool,
    of_mean: bool,
) -> TestResult:
    """The gain must show across families and, for a bounded measure, in the mean over episodes.

    Tasks that `shared` maps to the same task are one draw.
    """
    from crucible.rules import family_tests  # numpy is slow to import, and only these need it

    scores = [each for task in table.values() for each in task]
    scale = measure.scale(scores, CLIP_MEDIANS) or 1
    margin = measure.margin / scale
    gains = {task: [measure.difference(*each) for each in table[task]] for task in table}
    if not measure.bounded:
        gains = {t: [measure.clipped(gain, scale) - margin for gain in gains[t]] for t in gains}
    if once:
        gains = {task: [mean(each)] for task, each in gains.items()}
    alpha, method = design.promotion.alpha, design.promotion.method
    weights, stretch = task_weights(design.families), 1.0
    if len(weights) == 1:
        (units,) = gains.values()
    elif (unit_of := _units(design, shared)) is not None:
        unit_gains, unit_weights = _merged(gains, weights, unit_of)
        heaviest = max(unit_weights.values())
        units = [
            (g + margin) * unit_weights[u] / heaviest - margin for u, (g,) in unit_gains.items()
        ]
        stretch = heaviest * len(units) / fsum(unit_weights[unit] for unit in unit_gains)
    else:
        units = family_means(((t, gain) for t in gains for gain in gains[t]), design.families)
    across = family_tests.bootstrap if method == "bootstrap" else family_tests.sign_flip
    test = across(units, alpha, margin).mapped(lambda bound: (bound + margin) * stretch - margin)
    bounded = measure.bounded or (measure.margin > 0 and is_pass_fail(scores))
    if of_mean and bounded and method != "bootstrap":
        # Without a margin, the test across families has already ruled out a cache's luck.
        if once and margin:
            gains, weights = _merged(gains, weights, shared)
        shares = [weights[task] / len(each) for task, each in gains.items() for _ in each]
        outcomes = [gain for each in gains.values() for gain in each]
        test = _both(test, mean_test(outcomes, [s * len(shares) for s in shares], alpha, margin))
    return test.mapped(lambda bound: max(-1 - margin, min(1, bound)) * scale)


def _units(design: Design, shared: Mapping[str, str]) -> Mapping[str, str] | None:
    """The unit of the sign test that each task joins. None if the units are just the families."""
    if design.promotion.method == "sequential":
        return shared  # a bet claims nothing of other families, so each draw's luck is its own
    families = design.families
    joined = {families[t]: families[to] for t, to in shared.items() if families[t] != families[to]}
    if not joined or design.promotion.method == "bootstrap":
        return None
    return {task: joined.get(family, family) for task, family in families.items()}


def _merged(
    gains: Mapping[str, Sequence[float]], weights: Mapping[str, float], unit_of: Mapping[str, str]
) -> tuple[dict[str, list[float]], dict[str, float]]:
    """One gain for each unit, and the units' weights. A task that is not named stands alone."""
    totals: dict[str, float] = defaultdict(float)
    for task, weight in weights.items():
        totals[unit_of.get(task, task)] += weight
    parts = defaultdict(list)
    for task, each in gains.items():
        unit = unit_of.get(task, task)
        parts[unit].append(mean(each) * (weights[task] / totals[unit]))
    return {unit: [fsum(each)] for unit, each in parts.items()}, totals


def _both(first: TestResult, second: TestResult) -> TestResult:
    """What two tests support together."""

    def pick(choose: Callable[[list[float]], float], *values: float | None) -> float | None:
        known = [each for each in values if each is not None]
        return choose(known) if known else None

    return TestResult(
        first.better and second.better,
        first.worse and second.worse,
        pick(min, first.lower_bound, second.lower_bound),
        pick(max, first.upper_bound, second.upper_bound),
        pick(max, first.p_value, second.p_value),
    )
