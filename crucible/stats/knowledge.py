"""What earlier episodes say about the head."""

from collections import defaultdict
from collections.abc import Iterable
from math import fsum
from typing import Self

from crucible.episodes import Frozen, Row
from crucible.stats.pairs import mean, reward


class Stored(Frozen):
    """Knowledge of the head. It steers sampling and early stops, and is never evidence."""

    scatter: float = 0
    repeats: float = 0
    pass_fail: bool = True

    @classmethod
    def from_rows(cls, rows: Iterable[Row]) -> Self:
        """From episodes that all ran the head, whichever arm they name."""
        tasks = defaultdict(dict)  # type: ignore[var-annotated]
        for row in rows:
            if row.status == "scored":
                tasks[row.task][row.arm, row.trial] = reward(row)
        groups = [list(group.values()) for group in tasks.values()]
        return cls(
            scatter=round(fsum((x - mean(group)) ** 2 for group in groups for x in group), 6),
            repeats=sum(len(group) - 1 for group in groups),
            pass_fail=all(x in (0, 1) for group in groups for x in group),
        )

    @property
    def noise(self) -> float:
        return (self.scatter + 0.3) / (self.repeats + 2)

    @property
    def deterministic(self) -> bool:
        return self.repeats >= 10 and not self.scatter
