"""Notices a gain that no single part shows, as when several parts are wordings of one fix.

Each wording hides the others, so the trial narrows until the parts that are left can be told apart.
"""

from collections import deque
from collections.abc import Callable, Set
from math import ceil, inf

import numpy as np

HINT, PLAIN = 1.5, 2.5
"""The standard errors of gain on which the trial narrows, and on which a proof may be tried."""
EXPLAINED = 0.5
"""The share of the gain that the parts' own effects must account for."""
FEWEST, WIDENING, STAGE = 4, 1.5, 48
"""The room halves down to so many parts, or widens by this factor, after so many episodes."""
CLIP = 3


class Lift:
    """Compares recent combinations with the search head by itself, task by task."""

    def __init__(self) -> None:
        self.room = inf
        """How many parts may be on trial."""
        self.unexplained = 0.0
        """A plain gain of the combinations that their parts do not account for."""
        self._bare: deque[tuple[int, float]] = deque(maxlen=100)
        self._mixed: deque[tuple[int, float]] = deque(maxlen=200)
        self._recent: deque[Set[int]] = deque(maxlen=32)
        self._stage_left = 0

    @property
    def parts(self) -> set[int]:
        """Those of the recent combinations."""
        return set().union(*self._recent)

    @property
    def size(self) -> int:
        """How many parts a recent combination held."""
        return ceil(sum(map(len, self._recent)) / len(self._recent))

    def add(self, task: int, value: float, parts: Set[int]) -> None:
        (self._mixed if parts else self._bare).append((task, value))
        self._stage_left -= 1
        if parts:
            self._recent.append(parts)

    def end_round(self, unit: float, explained: Callable[[], float]) -> None:
        """`explained` gives the sum of the gains that are estimated for single parts."""
        gain, error = self._gain(unit)
        hinted = gain > HINT * error and explained() < EXPLAINED * gain
        self.unexplained = gain if hinted and gain > PLAIN * error else 0
        if self._stage_left <= 0 and (hinted or self.room < inf):
            narrower = max(FEWEST, min(self.room, len(self.parts)) / 2)
            self.room = narrower if hinted else WIDENING * self.room
            self._stage_left = STAGE

    def refute(self) -> None:
        """A proof has failed to find the gain, so it must be seen anew."""
        self._mixed.clear()
        self.unexplained = 0

    def _gain(self, unit: float) -> tuple[float, float]:
        """What a combination gains on average, and the standard error of that."""
        if not (self._bare and self._mixed):
            return 0, inf
        sides = [np.array(side).T for side in (self._bare, self._mixed)]
        every_task, every_value = np.hstack(sides)
        if every_value.min() < 0 or every_value.max() > 1:
            # A metric may have wild values, and one of them must not pass for a gain.
            middle = {task: np.median(every_value[every_task == task]) for task in set(every_task)}
            for tasks, values in sides:
                usual = np.array([middle[task] for task in tasks])
                values[:] = values.clip(usual - CLIP * unit, usual + CLIP * unit)
        size = 1 + int(max(tasks.max() for tasks, _ in sides))
        counts = [np.bincount(tasks.astype(int), minlength=size) for tasks, _ in sides]
        before, after = (
            np.bincount(tasks.astype(int), values, size) / np.maximum(1, count)
            for (tasks, values), count in zip(sides, counts, strict=True)
        )
        weights = counts[0] * counts[1] / np.maximum(1, counts[0] + counts[1])
        if (total := weights.sum()) < 4:
            return 0, inf
        return float(weights @ (after - before) / total), unit / total**0.5
