"""The schedule of a fixed design: every task in both arms, one trial after another."""

from collections.abc import Iterator, Sequence
from itertools import islice

from crucible.episodes import Row, Slot
from crucible.stats.pairs import Pair, mean, pair_up


def both_arms(task: str, trial: int) -> tuple[Slot, Slot]:
    """The arms take turns to go first, so that a drifting provider favours neither."""
    slots = Slot("baseline", task, trial), Slot("candidate", task, trial)
    return slots[::-1] if trial % 2 else slots


class Fixed:
    screening = False
    strength = 0.0

    def __init__(self, tasks: Sequence[str], trials: int) -> None:
        self._tasks, self._trials, self._done = tasks, trials, 0
        self._gains: list[float] = []
        self.pairs: list[Pair] = []

    @property
    def estimate(self) -> float | None:
        return mean(self._gains) if self._gains else None

    def wanted(self) -> list[Slot]:
        return list(islice(self._slots(self._done), 2 * len(self._tasks)))

    def ahead(self, count: int) -> list[Slot]:
        return list(islice(self._slots(self._done + 1), count))

    def consume(self, rows: Sequence[Row]) -> None:
        pairs = pair_up(rows)
        self.pairs += pairs
        self._gains.append(mean(pair.gain for pair in pairs))
        self._done += 1

    def _slots(self, first: int) -> Iterator[Slot]:
        for trial in range(first, self._trials):
            for task in self._tasks:
                yield from both_arms(task, trial)
