"""Weighs the live parts: which make the best head, which stay on trial, and which go."""

from collections.abc import Sequence, Set
from math import sqrt

import numpy as np

from crucible.search.explore.budget import Outlook, Split, earnings
from crucible.search.explore.evidence import Evidence
from crucible.search.explore.head import best_head, switches, total
from crucible.search.explore.parts import Parts
from crucible.search.explore.steps import Moves

RIVALRY = 5.0
"""The width of a pool in which every two parts are rivals."""
CAUTION, LAST_CAUTION = 0.7, 0.1
"""The standard errors of gain on which a part joins, while exploring and at its end."""
HARM, HARM_ERRORS = 0.03, 1.0
"""A part is harmful if it loses this many standard deviations, and so many standard errors."""
SURE, FEW_JOINED, MOST_JOINED = 2.0, 24, 64
"""Past a few, joined parts that are this many standard errors above zero give up their columns."""


class Trial:
    def __init__(self, parts: Parts, evidence: Evidence) -> None:
        self._parts, self._evidence, self._effects = parts, evidence, evidence.value
        self.split: Split | None = None
        """The latest plan for the budget. Without one, no part is given up as not worth it."""

    def measured(self, part: int) -> bool:
        return self._effects.estimate(part) is not None

    def last_head(self, without: Set[int] = frozenset()) -> set[int]:
        """The head to prove, which leaves out what is likely to be vetoed."""
        parts = self._parts
        risks = self._evidence.risks(parts.working | parts.open)
        out = set(without).union(*(parts.dependants[part] for part in risks))
        if self._evidence.lift.unexplained:
            return self._like_the_combinations(out)
        return self._best(LAST_CAUTION, out)

    def gain(self, head: Set[int]) -> tuple[float, float]:
        """The mean and variance of the sum of these parts, without the crowd that they met."""
        mean, variance = total(self._effects, head)
        if unexplained := self._evidence.lift.unexplained:
            return max(mean, unexplained), variance
        return mean + len(head) * max(0, -self._effects.toll), variance

    def outlook(self, parts_each: float) -> Outlook:
        effects, unit = self._effects, self._effects.unit
        head = self._best(0)
        gain, variance = self.gain(head)
        live = self._live()
        means, variances = switches(self._parts, effects, head, live)
        joined = np.array([part in self._parts.working for part in live], bool)
        return Outlook(
            gain=gain / unit,
            variance=variance / unit**2,
            choices=(means / unit, variances / unit**2),
            slack=self._evidence.slack(head),
            measures=1 + len(self._evidence.margins),
            prior=effects.prior,
            noise=self._noise() / unit**2,
            parts_each=parts_each,
            width=min(self._evidence.width, RIVALRY / max(self._parts.rivalry, 1e-9)),
            on_trial=len(self._parts.open) + int((means**2 < 4 * variances)[joined].sum()),
        )

    def parts(self) -> list[int]:
        working, live = self._parts.working, self._live()
        settled = self._idle(working, [part for part in live if part in working]).keys()
        doubts = self.doubts()
        return [part for part in live if part not in settled or part in doubts]

    def doubts(self) -> set[int]:
        return self._evidence.doubts(self._parts.working & self._effects.columns.keys())

    def judge(self, closing: bool) -> Moves:
        parts = self._parts
        dropped = parts.with_dependants(self._evidence.culprits(parts.working) | parts.barred)
        head = self.last_head(dropped.keys()) if closing else self._best(CAUTION, dropped.keys())
        rest = [part for part in self._live() if part not in head and part not in dropped]
        idle = self._idle(head, rest)
        useless = {part for part, gain in idle.items() if gain <= 0}
        for part in () if closing else sorted(idle.keys() - useless):
            if part not in head and switches(parts, self._effects, head, [part])[0][0] > 0:
                head = parts.switched(head, part)
        if not (self.split and self.split.crowded):
            # A harmless part costs nothing, and may yet help on top of a better head.
            useless = {part for part in useless if parts.rivals[part] or self._harms(part)}
        for part in sorted(useless - head):
            if parts.dependants[part] <= useless | dropped.keys():
                dropped[part] = "no_gain"
        joined, left = sorted(head - parts.working), sorted(parts.working - head)
        return Moves(tuple(joined), tuple(left), dropped)

    def settled(self) -> list[int]:
        """The joined parts to retire from the model, so that it stays small."""
        parts, columns = self._parts, self._effects.columns
        sure = {
            part: estimate[0] / sqrt(estimate[1])
            for part in parts.working & columns.keys()
            if (estimate := self._effects.estimate(part))
            if not any(parts.rivals[need] for need in parts.needs[part])
        }
        ranked = sorted(sure, key=lambda part: (sure[part], part))
        found = {part for part in ranked[FEW_JOINED:] if sure[part] > SURE}.union(
            ranked[MOST_JOINED:]
        )
        # What a part needs can only be weighed together with it.
        return sorted(part for part in found if parts.needs[part] & columns.keys() <= found)

    def _best(self, caution: float, without: Set[int] = frozenset()) -> set[int]:
        parts = self._parts
        out = without | parts.barred.keys()

        def usable(part: int) -> bool:
            return part not in out and self.measured(part)

        return best_head(parts, self._effects, parts.working - out, usable, caution)

    def _like_the_combinations(self, without: Set[int]) -> set[int]:
        """The likeliest parts, as many as have gained together although none shows it alone."""
        parts, lift, head = self._parts, self._evidence.lift, set[int]()
        usable = lift.parts & parts.needs.keys() - parts.barred.keys() - without
        losses = {part: -x[0] for part in sorted(usable) if (x := self._effects.estimate(part))}
        for part in sorted(losses, key=losses.__getitem__):
            if len(head) < lift.size and head.isdisjoint(parts.excluded(part)):
                head |= parts.needs[part]
        return head

    def _live(self) -> list[int]:
        return [part for part in self._effects.columns if part not in self._parts.barred]

    def _noise(self) -> float:
        return 4 * self._effects.scale.noise

    def _idle(self, head: Set[int], among: Sequence[int]) -> dict[int, float]:
        """The parts on which more episodes are not worth their place, with the gain of a switch."""
        if self.split is None or not among:
            return {}
        unit = self._effects.unit
        means, variances = switches(self._parts, self._effects, head, among)
        choices = means / unit, variances / unit**2
        earned = earnings(choices, self._noise() / unit**2, self.split.exploring)
        idle = zip(among, means.tolist(), (earned < self.split.rent).tolist(), strict=True)
        return {part: mean for part, mean, low in idle if low and self.measured(part)}

    def _harms(self, part: int) -> bool:
        mean, variance = self._effects.estimate(part) or (0, 0)
        return mean < -max(HARM_ERRORS * sqrt(variance), HARM * self._effects.unit)
