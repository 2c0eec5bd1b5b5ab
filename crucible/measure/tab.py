"""The running account of one piece of work, held against the campaign's limits."""

import threading
import time

from crucible.contract import Limits
from crucible.episodes import Row, Usage
from crucible.errors import Paused
from crucible.store.journal import Journal, Spend

UNKNOWN_PRICE = (
    "A cost cap is set, but {who} reported no `cost_usd` in its `usage`, so the cap cannot hold. "
    "Report a cost (0 if it is free), or cap `max_tokens`, `max_calls` or `max_episodes` instead."
)


class Tab:
    """Any thread may spend. Everything is journalled before it is counted."""

    def __init__(
        self, journal: Journal, work: str, limits: Limits, earlier: Spend, *, needs_price: bool
    ) -> None:
        self.journal = journal
        self.work = work
        self.limits = limits
        self.needs_price = needs_price
        self.own = journal.spent(work)
        self._earlier = earlier
        self._clock = time.monotonic()
        self._lock = threading.RLock()
        self._unpriced = False

    @property
    def total(self) -> Spend:
        """What the whole campaign has spent, up to this moment."""
        return self._earlier + self.own + Spend(seconds=time.monotonic() - self._clock)

    def add(self, spend: Spend, row: Row | None = None) -> None:
        with self._lock:
            now = time.monotonic()
            spend.seconds, self._clock = now - self._clock, now
            self.journal.add(self.work, spend, row)
            self.own += spend
            self._unpriced |= self.needs_price and bool(spend.unpriced)

    def spend(self, usage: Usage) -> bool:
        """Count a model call. False means that no further one may start."""
        self.add(Spend.of(usage))
        return self.stop(episodes=False) is None

    def settle(self) -> Spend:
        """What this work has spent, with its time up to now."""
        self.add(Spend())
        return self.own

    def begin_episode(self) -> bool:
        with self._lock:
            if allowed := self.stop() is None:
                self.add(Spend(episodes=1))
            return allowed

    def seconds_left(self) -> float | None:
        return self.limits.max_seconds and self.limits.max_seconds - self.total.seconds

    def stop(self, *, episodes: bool = True) -> Paused | None:
        """Why nothing new may start. The cap on episodes spares those that have begun."""
        if self._unpriced:
            return Paused(UNKNOWN_PRICE.format(who="a model call or episode"), by_limit=False)
        for name in ("cost_usd", "tokens", "calls", "seconds", "episodes")[: 4 + episodes]:
            cap = getattr(self.limits, f"max_{name}")
            if cap is not None and getattr(self.total, name) >= cap - 1e-9:
                return Paused(
                    f"Paused at the limit `max_{name} = {cap:.12g}`. Nothing is lost: raise it "
                    "under [limits] and run the same command again.",
                    by_limit=True,
                )
        return None
