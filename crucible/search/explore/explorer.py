"""The pooled search's decisions. A real campaign and a simulated one drive this same object."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil, inf, sqrt
from types import MappingProxyType

import numpy as np

from crucible.search.explore import budget
from crucible.search.explore.budget import Outlook, Purse, Split
from crucible.search.explore.evidence import Evidence
from crucible.search.explore.parts import Parts
from crucible.search.explore.rounds import SMALLEST_ROUND, lay_out
from crucible.search.explore.steps import Combination, Funds, Moves, Outcome, Step
from crucible.search.explore.tasks import Schedule
from crucible.search.explore.trial import Trial

EPISODES_AN_ATTEMPT = 95
"""Without a budget, spend about what judging each attempt alone would cost."""
USUAL_PRICE, LEAST_PRICE = 20.0, 2.0
FILLED = 0.7
"""Exploring waits for proposals until the pool has this share of the parts that it wants."""
INQUIRY = 100
"""The episodes that tracing a veto leaves of a budget, or may add to the attempts' allowance."""
LONG_PROOF = 600
"""Without a budget, a proof may run this long when the attempts' allowance is spent."""
ALPHA_SHARE = 0.9
LEAST_CHANCE, FAIR_CHANCE = 0.05, 0.15
"""Of winning: for a proof to be tried, and for it to run past the attempts' allowance."""


class Explorer:
    def __init__(
        self,
        families: Mapping[str, str],
        seed: int,
        guards: Mapping[str, float] = MappingProxyType({}),
    ) -> None:
        self._seed, self._parts = seed, Parts()
        self._evidence = Evidence(Schedule(families, seed), guards)
        self._trial = Trial(self._parts, self._evidence)
        self._effects = self._evidence.value
        self._attempts: set[int] = set()
        self._added = self._rounds = self._draws = 0
        self._allowance = 0.0
        self._lost: dict[frozenset[int], float] = {}
        """The episodes that a head has already lost a proof in."""
        self._kept_gain = 0.0
        self._closing = False

    @property
    def open(self) -> frozenset[int]:
        return frozenset(self._parts.open)

    @property
    def working(self) -> frozenset[int]:
        return frozenset(self._parts.working)

    @property
    def kept(self) -> frozenset[int]:
        return frozenset(self._parts.kept)

    def add(
        self, part: int, attempt: int, needs: Iterable[int] = (), rivals: Iterable[int] = ()
    ) -> None:
        self._parts.add(part, needs, rivals)
        self._allowance += EPISODES_AN_ATTEMPT * (attempt not in self._attempts)
        self._attempts.add(attempt)
        self._added += 1
        self._evidence.include([*sorted(self._parts.excluded(part)), part], self._parts.working)

    def estimate(self, part: int) -> tuple[float, float] | None:
        """The mean and standard deviation of a part's effect, once it has been measured."""
        estimate = self._effects.estimate(part)
        return estimate and (estimate[0], sqrt(estimate[1]))

    def expected_gain(self, funds: Funds) -> float | None:
        """What the head should have gained by the end, once anything has been measured."""
        if not self._effects.scale.varies:
            return self._kept_gain or None
        split = budget.share(self._outlook(), self._purse(funds))
        return self._kept_gain + split.gain * self._effects.unit

    def next_step(self, funds: Funds) -> Step:
        parts, purse = self._parts, self._purse(funds)
        outlook = self._outlook()
        split = self._trial.split = budget.share(outlook, purse)
        self._closing = False
        coming = funds.under_way + self._to_start(purse, outlook, split)
        if coming and outlook.on_trial < FILLED * (outlook.on_trial + coming * outlook.parts_each):
            return Step("wait", coming)
        live = parts.open | parts.working
        if not coming and len(live) == 1 and not parts.barred and not self._trial.measured(*live):
            if frozenset(live) in self._lost or purse.episodes < SMALLEST_ROUND:
                return Step("stop")
            return Step("prove", 0, frozenset(live), None, None, ALPHA_SHARE)
        spare = self._allowance + INQUIRY if funds.episodes is None else purse.episodes - INQUIRY
        inquiry = spare > 0 and self._trial.doubts()
        if (split.exploring >= SMALLEST_ROUND / 2 or inquiry) and self._trial.parts():
            return Step("explore", coming)
        if coming:
            return Step("wait", coming)
        if parts.barred or self._trial.last_head() != parts.working:
            self._closing = True
            return Step("explore")
        return self._proof(funds, purse, outlook)

    def plan_round(self, funds: Funds) -> list[Combination]:
        """Empty if the round only closes exploring, by moving the head to what will be proved."""
        if self._closing or not (trial := self._trial.parts()):
            return []
        split = self._trial.split
        exploring = split.exploring if split else self._purse(funds).episodes
        seed = int(np.random.default_rng([self._seed, self._rounds]).integers(2**62))
        pairs = lay_out(self._parts, self._evidence, trial, funds, exploring, seed)
        return [
            Combination(side, tasks, draw)
            for draw, (sides, tasks) in enumerate(pairs, self._draws)
            for side in sides
        ]

    def doomed(self, combination: Combination) -> bool:
        """Whether it holds a part that has been seen not to load."""
        return not combination.parts.isdisjoint(self._evidence.crashes.culprits())

    def observe(self, combination: Combination, outcomes: Sequence[Outcome | float | None]) -> None:
        self._draws = max(self._draws, combination.draw + 1)
        self._allowance -= len(outcomes)
        full = [each if isinstance(each, Outcome) else Outcome(each) for each in outcomes]
        self._evidence.observe(combination, full)

    def review(self, recorded: Moves | None = None) -> Moves:
        """End the round. Recorded moves are imposed as they are."""
        self._rounds += 1
        self._evidence.end_round(self._parts.working)
        moves = self._trial.judge(self._closing) if recorded is None else recorded
        self._move(moves)
        return moves

    def proved(
        self,
        parts: Iterable[int],
        won: bool,
        gain: float | None,
        episodes: int,
        broken: Mapping[str, Sequence[str]] = MappingProxyType({}),
    ) -> None:
        """Take a proof's result. `broken` has the tasks of each check that vetoed it."""
        parts = frozenset(parts)
        self._allowance = max(0, self._allowance - episodes)
        if won:
            self._kept_gain += gain or 0
            self._evidence.keep(parts, gain or 0)
            self._parts.keep(parts)
            self._lost = {}
            return
        self._lost[parts] = inf if gain is None or broken else episodes
        if gain is not None and episodes:
            self._evidence.lift.refute()
            self._effects.add_total(parts, gain / budget.TRUST ** (len(parts) > 1), episodes)
        for check, tasks in broken.items():
            self._evidence.include(sorted(parts), self._parts.working)
            for task in tasks:
                self._evidence.checks.accuse(
                    check, self._evidence.schedule.index[task], parts, set()
                )

    def _outlook(self) -> Outlook:
        return self._trial.outlook(max(1, self._added / max(1, len(self._attempts))))

    def _to_start(self, purse: Purse, outlook: Outlook, split: Split) -> int:
        """How many more proposals should be under way."""
        room = ceil((outlook.width - outlook.on_trial) / outlook.parts_each)
        # Few at first, until the price, size and rivalry of proposals are known.
        start = min(split.proposals, min(room, max(2, len(self._attempts))) - purse.under_way)
        first = (
            not self._attempts and purse.episodes >= purse.charged * purse.price + SMALLEST_ROUND
        )
        owed = purse.attempts[0] and split.exploring < SMALLEST_ROUND / 2
        return max(start, int(bool((first or owed) and purse.attempts[1] and not purse.under_way)))

    def _purse(self, funds: Funds) -> Purse:
        price = max(LEAST_PRICE, USUAL_PRICE if funds.price is None else funds.price)
        alpha, most = ALPHA_SHARE * funds.alpha, inf if funds.attempts is None else funds.attempts
        if funds.episodes is not None:
            episodes = max(0, funds.episodes)
            return Purse(episodes, price, funds.charged, (0, most), funds.under_way, alpha)
        most = min(most, budget.FARTHEST / EPISODES_AN_ATTEMPT)
        episodes = max(0, self._allowance + EPISODES_AN_ATTEMPT * (most + funds.under_way))
        return Purse(episodes, price, False, (most, most), funds.under_way, alpha, LONG_PROOF)

    def _move(self, moves: Moves) -> None:
        parts = self._parts
        self._evidence.include([*moves.left, *moves.joined], parts.working)
        parts.move(moves)
        if moves.dropped:
            guilty = {part for part, reason in moves.dropped.items() if reason == "check"}
            self._evidence.forget(moves.dropped.keys(), guilty)
        self._evidence.retire([*moves.dropped, *self._trial.settled()], parts.working)

    def _proof(self, funds: Funds, purse: Purse, outlook: Outlook) -> Step:
        head, unit = self.working, self._effects.unit
        gain = budget.TRUST * self._trial.gain(head)[0] / unit
        if not head or gain <= 0:
            return Step("stop")
        sizes = np.geomspace(2 * SMALLEST_ROUND, budget.FARTHEST, 40)
        chances = budget.chance(outlook, gain, sizes, purse.alpha)
        enough = sizes[np.argmax(chances >= 0.93 * chances[-1])]
        # A clear gain gets its verdict, even if a guard is unlikely to be shown.
        plain, horizon = outlook._replace(measures=1), purse.episodes
        if funds.episodes is None:
            longest = purse.episodes + purse.grace
            if budget.chance(plain, gain, longest, purse.alpha) > FAIR_CHANCE:
                horizon = longest * outlook.measures
        horizon = min(horizon, 3 * enough)
        hopeless = budget.chance(plain, gain, horizon, purse.alpha) < LEAST_CHANCE
        if hopeless or horizon < max(SMALLEST_ROUND, 2 * self._lost.get(head, 0)):
            return Step("stop")
        return Step("prove", 0, head, gain * unit, int(horizon), ALPHA_SHARE)
