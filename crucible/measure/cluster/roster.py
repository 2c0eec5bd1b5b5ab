"""Which workers may be used, which were refused, and what to tell the operator about them."""

import logging
from collections import Counter

from crucible.measure.cluster.scheduler import Listed

MAX_LOSSES = 3
MAX_NAMED = 5


class Roster:
    def __init__(self) -> None:
        self.listed: dict[str, Listed] = {}
        """The running workers that are not refused, by their addresses."""
        self._refused: dict[str, tuple[str, str]] = {}
        self._untold: list[str] = []
        self._losses: Counter[str] = Counter()

    @property
    def all_refused(self) -> bool:
        return bool(self._refused) and not self.listed

    def update(self, listing: dict[str, Listed]) -> None:
        """A worker that leaves is forgotten, so that it can come back mended."""
        self._refused = {key: why for key, why in self._refused.items() if key in listing}
        self._losses = Counter({key: n for key, n in self._losses.items() if key in listing})
        self.listed = {key: each for key, each in listing.items() if key not in self._refused}

    def refuse(self, address: str, name: str, why: str) -> None:
        self.listed.pop(address, None)
        self._refused[address] = name, why
        self._untold.append(f"The worker {name} is refused: {why}")

    def lose(self, address: str, name: str, why: str) -> None:
        self._losses[address] += 1
        if self._losses[address] >= MAX_LOSSES:
            self.refuse(address, name, f"it was lost {MAX_LOSSES} times in a row ({why}).")

    def trust(self, address: str) -> None:
        del self._losses[address]

    def warn(self) -> None:
        while self._untold:
            logging.getLogger(__name__).warning(self._untold.pop(0))

    def refusals(self) -> str:
        """One line for each reason."""
        names: dict[str, list[str]] = {}
        for name, why in sorted(self._refused.values()):
            names.setdefault(why, []).append(name)
        return "".join(
            f"\nRefused {', '.join(some[:MAX_NAMED])}{', ...' * (len(some) > MAX_NAMED)}: {why}"
            for why, some in list(names.items())[:MAX_NAMED]
        )
