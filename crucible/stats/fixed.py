"""The schedule of a fixed design: every task in both arms, one trial after another."""

from collections.abc import Iterator, Sequence
from itertools import islice

from crucible.episodes import Row, Slot
from crucible.stats.pairs import Pair, both_arms, mean, pair_up


class Fixed:
    screening = False
    strength = 0.0

    def __init__(self, tasks: Sequence[str], trials: int) -> None:
        self._tasks, self._trials, self._done = tasks, trials, 0
        self.most_episodes = 2 * len(tasks) * trials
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
            for turn, task in enumerate(self._tasks, trial):
                # The arms take turns to go first, so that a drifting provider favours neither.
                yield from both_arms(task, trial, candidate_first=turn % 2 == 1)
