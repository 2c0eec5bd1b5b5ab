"""Everything that exploring has measured: the value, the guards, crashes and checks."""

from collections.abc import Mapping, Sequence, Set
from math import sqrt

import numpy as np

from crucible.search.explore.blame import Checks, Crashes
from crucible.search.explore.crowding import Crowding
from crucible.search.explore.effects import Effects
from crucible.search.explore.head import total
from crucible.search.explore.lift import Lift
from crucible.search.explore.steps import Combination, Outcome
from crucible.search.explore.tasks import Schedule

GUARD_SHARE, GUARD_ERRORS = 0.5, 2.5
"""The head may use this share of a guard's margin. A part is blamed at so many standard errors."""
MOST_SLACK = 0.45
"""Even without noise, it takes many pairs to rule out a rare loss."""

Pair = tuple[int, tuple[frozenset[int], frozenset[int]], tuple[Outcome, Outcome]]


class Evidence:
    def __init__(self, schedule: Schedule, margins: Mapping[str, float]) -> None:
        self.schedule, self.margins = schedule, dict(margins)
        self.value = Effects(schedule.weights)
        self._guards = {name: Effects(schedule.weights) for name in margins}
        self.crashes, self.checks, self.crowding = Crashes(), Checks(), Crowding()
        self.episodes, self.lift = 0, Lift()
        self._round: dict[int, list[tuple[Combination, list[Outcome]]]] = {}

    def observe(self, combination: Combination, outcomes: list[Outcome]) -> None:
        self._round.setdefault(combination.draw, []).append((combination, outcomes))
        self.episodes += len(outcomes)
        for outcome in outcomes:
            self.crashes.add(combination.parts, outcome.value is None)

    def end_round(self, head: Set[int]) -> None:
        """Learn from the pairs, in an order that does not depend on which finished first."""
        pairs: list[Pair] = []
        for _, sides in sorted(self._round.items()):
            if len(sides) == 2:
                if sorted(sides[0][0].parts) > sorted(sides[1][0].parts):
                    sides.reverse()
                (first, left), (second, right) = sides
                pairs += [
                    (self.schedule.index[task], (first.parts, second.parts), (a, b))
                    for task, a, b in zip(first.tasks, left, right, strict=False)
                ]
        for _, sides in sorted(self._round.items()):
            for (parts, tasks, _), outcomes in sides:
                for name, outcome in zip(tasks, outcomes, strict=False):
                    if outcome.value is not None:
                        self.lift.add(self.schedule.index[name], outcome.value, parts)
        self._round = {}
        self.schedule.ran(np.array([pair[0] for pair in pairs], int), self.value.tasks.noisiness())
        # A part that does not load says nothing of those that ran with it.
        if suspects := self.crashes.suspects() | self.crashes.culprits():
            pairs = [pair for pair in pairs if suspects.isdisjoint(pair[1][0] | pair[1][1])]
        _learn(self.value, pairs, [(a.value, b.value) for _, _, (a, b) in pairs])
        pairs = [pair for pair in pairs if None not in (pair[2][0].value, pair[2][1].value)]
        for task, versions, (a, b) in pairs:
            for (bare, full), (x, y) in ((versions, (a, b)), (versions[::-1], (b, a))):
                if bare == head and bare < full and x.value is not None and y.value is not None:
                    self.crowding.add(full - bare, x.value, y.value)
            self.checks.add(task, versions, (a.failed, b.failed))
        self._set_toll()
        self.lift.end_round(self.value.unit, lambda: self._explained(head))
        for name, effects in self._guards.items():
            seen = [pair for pair in pairs if all(name in side.guards for side in pair[2])]
            _learn(effects, seen, [(a.guards[name], b.guards[name]) for _, _, (a, b) in seen])

    @property
    def width(self) -> float:
        """How many parts can be on trial at once."""
        return min(self.lift.room, self.crowding.width(self.value.unit))

    def _explained(self, head: Set[int]) -> float:
        estimates = map(self.value.estimate, self.value.columns.keys() | head)
        return sum(max(0, estimate[0]) for estimate in estimates if estimate)

    def _set_toll(self) -> None:
        value = self.value
        toll = self.crowding.toll(value.unit, sqrt(value.prior.fresh[1]))
        value.toll = toll if value.scale.varies else max(0, toll)

    def keep(self, parts: Set[int], gain: float) -> None:
        """These parts have won, and are in the search head from now on."""
        self.retire(sorted(parts), parts)
        self.forget(parts, set())
        self.value.fade(gain)
        self.lift = Lift()
        self._set_toll()

    def culprits(self, working: Set[int]) -> dict[int, str]:
        """The parts that would cost a proof whatever they gain, and why."""
        found = dict.fromkeys(self.checks.culprits(), "check")
        for name, effects in self._guards.items():
            allowed = GUARD_SHARE * self.margins[name]
            harms = {
                part: -x[0]
                for part in effects.columns.keys() | working
                if (x := effects.estimate(part)) and x[0] < -GUARD_ERRORS * sqrt(x[1])
            }
            found |= {part: "guard" for part, harm in harms.items() if harm > 2 * allowed}
            lost = -total(effects, working - found.keys())[0]
            for part in sorted(harms.keys() & working - found.keys(), key=lambda p: -harms[p]):
                if lost > allowed:
                    found[part], lost = "guard", lost - harms[part]
        return found | dict.fromkeys(self.crashes.culprits(), "crashes")

    def doubts(self, among: Set[int]) -> set[int]:
        """The parts that may yet turn out to veto a proof."""
        lead = self.checks.lead(among)
        return self._guard_risks(among, 0.5) | (lead[1] if lead else set())

    def risks(self, among: Set[int]) -> set[int]:
        """The parts that are likely enough to veto a proof to be left out of it."""
        return self._guard_risks(among, 1.2) | (self.checks.likely() & among)

    def slack(self, head: Set[int]) -> float:
        """How far inside the tightest guard the head should be, over that guard's noise."""
        slacks = [
            max(margin / 2, margin + total(self._guards[name], head)[0])
            / sqrt(self._guards[name].scale.noise)
            for name, margin in self.margins.items()
            if self._guards[name].scale.varies
        ]
        return min([MOST_SLACK, *slacks])

    def _guard_risks(self, among: Set[int], errors: float) -> set[int]:
        return {
            part
            for name, effects in self._guards.items()
            for part in among
            if effects.scale.varies and (x := effects.estimate(part))
            if -x[0] > max(errors * sqrt(x[1]), GUARD_SHARE * self.margins[name])
        }

    def include(self, parts: Sequence[int], head: Set[int]) -> None:
        for effects in (self.value, *self._guards.values()):
            effects.include(parts, head)

    def retire(self, parts: Sequence[int], head: Set[int]) -> None:
        for effects in (self.value, *self._guards.values()):
            effects.retire(parts, head)

    def forget(self, parts: Set[int], guilty: Set[int]) -> None:
        self.crashes.forget(parts)
        losses = {part: -x[0] for part in parts if (x := self.value.estimate(part))}
        if wrecks := {part for part, loss in losses.items() if loss > self.value.unit / 2}:
            self.crowding.forget(wrecks)
        self.checks.forget(parts, guilty=guilty)


def _learn(
    effects: Effects, pairs: Sequence[Pair], values: Sequence[tuple[float | None, float | None]]
) -> None:
    if pairs:
        versions = [parts for pair in pairs for parts in pair[1]]
        effects.add_pairs(versions, np.array([pair[0] for pair in pairs]), np.array(values, float))
