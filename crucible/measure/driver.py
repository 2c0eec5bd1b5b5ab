"""Buys the episodes that a rule asks for, many at a time, and retries declared faults."""

import heapq
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, TypeVar

from crucible.measure.carrying import as_fault
from crucible.measure.flights import CARRY_ON, HEARTBEAT, Flight, Flights
from crucible.measure.health import Failure, Health
from crucible.measure.outages import Outages
from crucible.model.episodes import Row, Slot
from crucible.model.errors import Paused
from crucible.store.journal import Spend

RETRY_DELAYS = (0.0, 0.5, 2.0, 5.0)
FIRST_GUESSES = 64
SUSPICIOUS = 1e-3
"""A streak of failures with this chance is probed."""
SUSPICIOUS_AT_END = 0.01
RECOVERIES = 3
"""Once so many slots have scored after a fault, faults are passing ones, and worth more retries."""
MANY_LOST, BEARABLE_LOSS = 10, 0.1
"""A sealed run pauses past both: a number of faults, and a share besides what train foretold."""


class Schedule(Protocol):
    """What the driver needs of a rule."""

    def wanted(self) -> Sequence[Slot]: ...

    def fillers(self, jobs: int) -> Sequence[Slot]: ...

    def consume(self, rows: Mapping[Slot, Row]) -> None: ...


Followed = TypeVar("Followed", bound=Schedule)


class Driver:
    def __init__(
        self, flights: Flights, health: Health, outages: Outages, known: Iterable[Row]
    ) -> None:
        self.rows: dict[Slot, Row] = {}
        self.skips: Callable[[Slot], bool] = lambda _: False
        """Wanted slots that are not worth running after all."""
        self.spoilt = False
        """A slot has ended as a fault or with an unusable result."""
        self._flights, self._orders = flights, flights.orders
        self._health, self._outages = health, outages
        self._faulted: dict[Slot, Row] = {}
        self._tries: Counter[Slot] = Counter()
        self._flying: dict[Slot, Flight] = {}
        self._landed: list[Slot] = []
        self._notes: dict[str, str] = {}
        self._seen: Counter[str] = Counter()
        self._window = max(self._orders.jobs, self._orders.queued)
        self._exhausted = self._withdrawn = False
        retried = health.recalled["faults"] / (health.recalled["rows"] or 1)
        self._usual_loss = BEARABLE_LOSS + 3 * health.scoring.usual_share + retried
        for row in known:
            self._place(row, final=row.status != "infra" or self._orders.sealed)
            if row.status != "infra":
                self._observe(row)
        # Whoever carries on after a pause has seen the crashes so far, so those count as usual.
        crashes = sum(row.status == "crash" for row in self.rows.values()) / (len(self.rows) or 1)
        self._usual_crashes = self._usual_loss - retried + 1.5 * crashes
        # A run is often stopped because the evaluation is dead, and carried on once it is mended.
        self._inherited = {sign: list(sign.streak) for sign in health.signs}
        self._known = dict(self.rows)

    @property
    def note(self) -> str | None:
        """The first words heard for each kind of failure."""
        return "\n".join(self._notes.values()) or None

    def bought(self) -> list[Row]:
        """Every row, with the faults of slots that were not needed in the end."""
        return [*self.rows.values(), *(row for row in self._faulted.values() if row.faults)]

    def follow(self, start: Callable[[], Followed]) -> Followed:
        """Run until a rule has decided. After an outage a new one replays the rows that stand."""
        with self._flights:
            while True:
                rule, self._withdrawn, self.spoilt = start(), False, False
                while (wanted := rule.wanted()) and self._gather(wanted, rule):
                    rule.consume(self.rows)
                if not self._withdrawn:
                    self._check(at_end=True)
                    self._check_inherited()
                if not self._withdrawn:
                    return rule

    def _gather(self, wanted: Sequence[Slot], rule: Schedule) -> bool:
        """Get a row for each wanted slot. False if rows had to be withdrawn."""
        flights = self._flights
        missing = {slot for slot in wanted if slot not in self.rows}
        guesses = self._guesses(rule) if missing else ()
        waiting = deque((*wanted, *guesses))
        delayed: list[tuple[float, Slot]] = []
        while missing:
            while delayed and delayed[0][0] <= time.monotonic():
                waiting.appendleft(heapq.heappop(delayed)[1])
            is_open = flights.may_launch()
            while is_open and waiting and self._has_room(waiting[0] in missing):
                slot = waiting.popleft()
                if slot in self.rows or slot in self._flying:
                    continue
                if self.skips(slot) or (slot not in missing and self._is_stuck(slot)):
                    missing.discard(slot)
                elif flights.admits(self._orders.arm_of(slot)):
                    self._launch(slot)
                else:  # The slots behind it wait too, so that no arm runs ahead of the other.
                    waiting.appendleft(slot)
                    break
            if missing:
                flights.wait(delayed[0][0] - time.monotonic() if delayed else HEARTBEAT)
            self._check(at_end=False)
            if self._withdrawn:
                return False
            for slot in missing.intersection(self._landed):
                if slot in self.rows:
                    missing.remove(slot)
                else:
                    heapq.heappush(delayed, (time.monotonic() + self._delay(slot), slot))
            self._landed.clear()
        return True

    def _guesses(self, rule: Schedule) -> Sequence[Slot]:
        """Unless episodes are known to be free, no more is risked than has been bought so far."""
        guesses = rule.fillers(self._orders.jobs)
        free = self.rows and not self._flights.spending.episodes_cost
        if free or not self._orders.stops_early:
            return guesses
        return guesses[: max(FIRST_GUESSES, len(self.rows))]

    def _has_room(self, wanted: bool) -> bool:
        most = max(self._orders.jobs, self._orders.queued if wanted else 0)
        return len(self._flights) < min(most, self._window)

    def _is_stuck(self, slot: Slot) -> bool:
        return self._health.is_broken(slot.task, arms=1)

    def _delay(self, slot: Slot) -> float:
        """Waiting does not help on a task that has already failed while others worked."""
        tries = 0 if self._is_stuck(slot) else min(self._tries[slot], len(RETRY_DELAYS))
        return min(RETRY_DELAYS[max(tries - 1, 0)], self._orders.patience / 30)

    def _launch(self, slot: Slot) -> None:
        orders, earlier = self._orders, self._faulted.get(slot)
        flight = Flight(self._flights, slot, orders.arm_of(slot), orders.seed_of(slot), self._land)
        flight.faults = earlier.faults if earlier else 0
        self._flying[slot] = flight
        self._flights.launch(flight)

    def _land(self, flight: Flight) -> None:
        slot, row = flight.slot, flight.row
        del self._flying[slot]
        self._landed.append(slot)
        if row is None:
            return
        self._observe(row)
        self._seen[row.status] += 1
        final = row.status != "infra" or self._is_last_try(slot)
        self._place(row, final=final)
        self._window += row.status != "infra"
        if row.status == "scored":
            self._outages.progress()
            self._seen["recovered"] += bool(self._tries[slot])
        elif final and (row.status == "infra" or row.failure == "timeout"):
            self._health.stuck(flight.arm, slot.task)
            self._exhausted |= row.status == "infra" and not self._orders.sealed
        self.spoilt |= final and row.status in ("infra", "malformed")
        if final and flight.note:
            self._notes.setdefault(row.status, f"{flight.arm}, task {slot.task}: {flight.note}")

    def _is_last_try(self, slot: Slot) -> bool:
        self._tries[slot] += 1
        passing = self._seen["recovered"] >= RECOVERIES and not self._is_stuck(slot)
        return self._tries[slot] > self._orders.retries * (3 if passing else 1)

    def _place(self, row: Row, *, final: bool) -> None:
        self.rows.pop(row.slot, None)
        self._faulted.pop(row.slot, None)
        (self.rows if final else self._faulted)[row.slot] = row

    def _observe(self, row: Row) -> None:
        arm, train = self._orders.arm_of(row.slot), self._orders.on_train
        self._health.observe(arm, row, train=train, in_doubt=self._outages.in_doubt)

    def _check(self, *, at_end: bool) -> None:
        health = self._health
        for sign in list(health.signs):
            if at_end:
                doubt = sign.chance < SUSPICIOUS_AT_END or len(sign.streak) >= len(self.rows)
            else:
                doubt = sign.chance < SUSPICIOUS or (self._exhausted and sign is health.scoring)
            if sign.streak and doubt and self._outages.check(sign, self._withdraw):
                self._window = 1  # A provider that has just come back is not rushed.
        self._exhausted = False
        if self._orders.sealed and not at_end:
            self._pause_if_lossy()

    def _check_inherited(self) -> None:
        while self._inherited:
            sign, streak = self._inherited.popitem()
            standing = [each for each in streak if self.rows.get(each.row.slot) is each.row]
            since = (row for slot, row in self.rows.items() if self._known.get(slot) is not row)
            if standing and self._outages.were_down(sign, standing, since):
                self._withdraw(standing)

    def _pause_if_lossy(self) -> None:
        """Some sealed episodes get through, but so many are lost that the pack would be wasted."""
        ended = sum(self._seen[status] for status in ("scored", "infra", "crash"))
        for status, usual, what, advice in (
            ("infra", self._usual_loss, "met a fault", "Under a rate limit, lower --jobs."),
            ("crash", self._usual_crashes, "crashed", "First check the evaluation's keys."),
        ):
            if (count := self._seen[status]) >= MANY_LOST and count > usual * ended:
                message = (
                    f"{count} of the last {ended} sealed episodes {what}, far more than on train. "
                    f"Paused to save the rest. {CARRY_ON} {advice}\n{self._notes.get(status, '')}"
                )
                self._flights.halt(Paused(message.rstrip(), by_limit=False))

    def _withdraw(self, streak: list[Failure]) -> None:
        """An outage's rows are no results. Train slots are run again, and sealed ones are lost."""
        faults: dict[Slot, int] = {}
        for _, row, _ in streak:
            declared = row.status == "infra"
            self._seen[row.status] -= row.status != "scored"
            # The first keeps a fault, so that a candidate which causes outages still stands out.
            blamed = not self._withdrawn or self._orders.sealed
            faults.setdefault(row.slot, row.faults - declared + blamed)
            self._withdrawn = True
            if flight := self._flying.get(row.slot):
                flight.faults = faults[row.slot]
        for slot, row in {each.row.slot: each.row for each in streak}.items():
            if self.rows.get(slot, row) is row:
                self._tries[slot] = 0
                self._notes.pop(row.status, None)
                self._health.unstick(row.task)
                self._place(fault := as_fault(row, faults[slot]), final=self._orders.sealed)
                self._flights.spending.add(Spend(), fault)
