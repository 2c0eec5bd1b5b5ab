"""The running account of what is spent, held against the campaign's limits."""

import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import sqrt

from crucible.contract.tables import Limits
from crucible.model.episodes import Row, Slot, Usage
from crucible.model.errors import Paused
from crucible.store.journal import Journal, Spend

UNKNOWN_PRICE = (
    "`limits.max_cost_usd` cannot hold, because an episode or the producer reported no `cost_usd`. "
    "Cap `max_tokens`, `max_calls` or `max_episodes` instead, or see that every `usage` has a "
    "cost (0 if it is free) and run the command again."
)
NO_USAGE = Usage()
AMOUNTS = ("cost_usd", "tokens", "calls")
SURPRISE = 100
"""A version that has not run yet may cost this many times the usual price."""
FIRST_PAIR = 2


class Price:
    """What the episodes of one version, or of all, have reported."""

    def __init__(self) -> None:
        self.mean: Spend | None = None
        self.dearest = dict.fromkeys(AMOUNTS, 0.0)
        self._sum = Spend()

    def learn(self, usage: Usage) -> None:
        self._sum = seen = self._sum + Spend.of(usage, episodes=1)
        self.mean = Spend(
            calls=round(seen.calls / seen.episodes),
            tokens=round(seen.tokens / seen.episodes),
            cost_usd=seen.cost_usd / (seen.priced or 1),
            priced=bool(seen.priced),
            estimated=1,
        )
        for name in AMOUNTS:
            self.dearest[name] = max(self.dearest[name], getattr(usage, name) or 0)


@dataclass(eq=False)
class Deposit:
    """What an episode is charged as it begins, and gets back when it reports its own usage.

    So the limits count the episodes in flight, and one that is killed with the command is not free.
    """

    amount: Spend | None


class Ledger:
    """What a campaign or a comparison has spent. Several pieces of work may be open at once."""

    def __init__(self, journal: Journal, limits: Limits, recorded: Spend) -> None:
        self.journal = journal
        self.limits = limits
        self.lock = threading.RLock()
        self.usual = Price()
        self.prices: dict[str, Price] = {}
        """By the key of a version's files."""
        self.ended = 0
        """Episodes that have ended in this run, with a price or without."""
        self.excused = 0
        """Episodes of an earlier run that had no price, which this run may yet find out."""
        self._spent = recorded
        self._open: dict[str, SpendTracker] = {}
        self._clock = time.monotonic()

    @property
    def total(self) -> Spend:
        """Everything, up to this moment."""
        return self._spent + Spend(seconds=time.monotonic() - self._clock)

    def track(self, work: str) -> "SpendTracker":
        """Open a piece of work, with whatever the journal already holds of it."""
        with self.lock:
            if work not in self._open:
                self._open[work] = SpendTracker(self, work)
                self._spent += self._open[work].own
            return self._open[work]

    def close(self, tracker: "SpendTracker") -> None:
        """Call this once a record states what the work cost."""
        with self.lock:
            self.journal.forget(tracker.work)
            del self._open[tracker.work]

    def learn(self, version: str, usage: Usage) -> None:
        """Take in what one whole episode reported."""
        self.usual.learn(usage)
        self.prices.setdefault(version, Price()).learn(usage)

    def recall(self, rows: Iterable[tuple[str, Row]]) -> None:
        """Learn from rows that versions gave earlier. A metered episode needs no estimate."""
        with self.lock:
            for version, row in rows:
                if row.status == "scored" and row.usage != NO_USAGE and not row.usage_by_role:
                    self.learn(version, row.usage)

    def estimate(self, version: str) -> Spend | None:
        """What an episode of this version will probably use."""
        return self.prices.get(version, self.usual).mean

    def at_risk(self, name: str, episodes: Mapping[str, int], most_surprises: float) -> float:
        """How much of an amount so many episodes of each version could well use."""
        risk, unknown = 0.0, 0
        for version, count in episodes.items():
            price = self.prices.get(version, self.usual)
            mean: float = getattr(price.mean, name)
            risk += count * mean + sqrt(count) * (price.dearest[name] - mean)
            unknown += count * (price is self.usual)
        usual: float = getattr(self.usual.mean, name)
        return risk + min(unknown, most_surprises) * SURPRISE * usual

    def add(self, work: str, spend: Spend, row: Row | None) -> None:
        """The time since the last entry goes to this one, so that no second counts twice."""
        now = time.monotonic()
        spend.seconds, self._clock = now - self._clock, now
        self.journal.add(work, spend, row)
        self._spent += spend


class SpendTracker:
    """One piece of work. Any thread may spend. Everything is journalled before it is counted."""

    def __init__(self, ledger: Ledger, work: str) -> None:
        self.journal = ledger.journal
        self.limits = ledger.limits
        caps = {name: getattr(ledger.limits, f"max_{name}") for name in AMOUNTS}
        self._caps = {name: cap for name, cap in caps.items() if cap is not None}
        self.work = work
        self.own = ledger.journal.spent(work)
        self.recall = ledger.recall
        self._ledger = ledger
        self._lock = ledger.lock
        self._owed: set[Deposit] = set()
        rows = self.journal.rows(work).values() if self.own.unpriced else ()
        unpriced = sum(row.status == "scored" and row.usage.cost_usd is None for row in rows)
        self._excused = min(unpriced, self.own.unpriced)
        ledger.excused += self._excused

    @property
    def total(self) -> Spend:
        """What the whole campaign has spent, up to this moment."""
        return self._ledger.total

    def add(self, spend: Spend, row: Row | None = None) -> None:
        with self._lock:
            self._ledger.add(self.work, spend, row)
            self.own += spend

    def spend(self, usage: Usage) -> bool:
        """Count a model call. False means that no further one may start."""
        self.add(Spend.of(usage))
        return self.stop(episodes=False) is None

    def settle(self) -> Spend:
        """What this work has spent, with its time up to now."""
        self.add(Spend())
        return self.own

    def covers(self, episodes: Mapping[str, int], most_surprises: float) -> bool:
        """Whether the caps hold even if so many episodes of each version turn out dear."""
        ledger = self._ledger
        if not self._caps:
            return True
        with self._lock:
            if ledger.usual.mean is None:
                # One pair finds the price out, and more join it only as episodes end without one.
                return sum(episodes.values()) <= FIRST_PAIR + ledger.ended
            total = self.total
            return all(
                ledger.at_risk(name, episodes, most_surprises) <= cap - getattr(total, name)
                for name, cap in self._caps.items()
            )

    def begin_episode(self, version: str, sealed: Slot | None = None) -> Deposit | None:
        """None means that it may not begin."""
        with self._lock:
            if self.stop():
                return None
            if sealed:
                self.journal.begin(self.work, sealed)
            deposit = Deposit(self._ledger.estimate(version))
            if deposit.amount is None:
                self._owed.add(deposit)
            self.add(Spend(episodes=1) + (deposit.amount or Spend()))
            return deposit

    def end_episode(
        self, version: str, refund: Deposit | None, usage: Usage | None, row: Row | None
    ) -> None:
        """Without a refund, the estimate stands for what the episode failed to report."""
        spend, scored = Spend.of(usage or NO_USAGE), row and row.status == "scored"
        if row and scored and self.limits.max_cost_usd and row.usage.cost_usd is None:
            spend.unpriced = 1
        with self._lock:
            self._ledger.ended += 1
            if refund:
                self._owed.discard(refund)
                spend -= refund.amount or Spend()
            if usage and scored:
                self._ledger.learn(version, usage)
            # Episodes that began before any had reported are charged now.
            while self._owed and (estimate := self._ledger.usual.mean):
                self._owed.pop().amount = estimate
                spend += estimate
            if self._excused and (estimate := self._ledger.usual.mean) and estimate.priced:
                number, self._excused = self._excused, 0
                self._ledger.excused -= number
                cost = number * estimate.cost_usd
                spend += Spend(cost_usd=cost, priced=number, unpriced=-number, estimated=number)
            self.add(spend, row)

    @property
    def episodes_cost(self) -> bool:
        """Whether episodes have been seen to use a model or money."""
        estimate = self._ledger.usual.mean
        return bool(estimate and (estimate.cost_usd or estimate.tokens or estimate.calls))

    def seconds_left(self) -> float | None:
        return self.limits.max_seconds and self.limits.max_seconds - self.total.seconds

    def stop(self, *, episodes: bool = True, version: str | None = None) -> Paused | None:
        """Why nothing new may start. The cap on episodes spares those that have begun."""
        ledger, total = self._ledger, self.total
        estimate = ledger.estimate(version) if version else ledger.usual.mean
        if self.limits.max_cost_usd and total.unpriced > self._ledger.excused:
            return Paused(UNKNOWN_PRICE, by_limit=False)
        for name in (*AMOUNTS, "seconds", "episodes")[: 4 + episodes]:
            if (cap := getattr(self.limits, f"max_{name}")) is None:
                continue
            left = cap - getattr(total, name)
            if left < 1e-9 or (episodes and estimate and left < getattr(estimate, name) - 1e-9):
                return Paused(
                    f"Paused at the limit `max_{name} = {cap:.12g}`. Nothing is lost: raise it "
                    "under [limits] and run the same command again.",
                    by_limit=True,
                )
        return None
