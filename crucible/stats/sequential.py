"""The sequential rule: a bet on fresh pairs."""

from collections.abc import Mapping, Sequence
from math import exp, log

from crucible.criteria import Promotion
from crucible.episodes import Row, Slot
from crucible.stats.finding import Finding
from crucible.stats.knowledge import Stored
from crucible.stats.pairs import Pair, pair_up, task_weights


class Sequential:
    def __init__(
        self,
        promotion: Promotion,
        families: Mapping[str, str],
        stored: Stored,
        seed: int,
        margin: float,
    ) -> None:
        weights = task_weights(families)
        self._stakes = {task: 0.4 * w / max(weights.values()) for task, w in weights.items()}
        self._goal, self._margin, self._stored = -log(promotion.alpha), margin, stored
        self._wealth, self._round = 0.0, 0
        self.pairs: list[Pair] = []
        self.estimate: float | None = None
        self.screening = False

    @property
    def strength(self) -> float:
        return max(0, self._wealth / self._goal)

    def wanted(self) -> list[Slot]:
        if (self._round and not 0 < self._wealth < self._goal) or self._round > 20:
            return []
        return [
            Slot(arm, task, self._round)
            for task in self._stakes
            for arm in ("baseline", "candidate")
        ]

    def ahead(self, count: int) -> list[Slot]:
        return []

    def consume(self, rows: Sequence[Row]) -> None:
        self._round += 1
        for pair in pair_up(rows):
            self.pairs.append(pair)
            self._wealth += log(1 + self._stakes[pair.task] * (pair.gain + self._margin))

    def finding(self) -> Finding:
        return Finding(
            self._wealth >= self._goal, self._wealth < -2, p_value=exp(-max(0, self._wealth))
        )

    def stored(self, *, kept: bool) -> Stored:
        return self._stored
