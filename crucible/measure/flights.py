"""The episodes in flight: starts them, accounts for them, and turns their results into rows."""

import contextlib
import queue
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from math import inf
from typing import Self

from crucible.measure.executor import Episode, Executor
from crucible.measure.results import Result
from crucible.measure.spending import Deposit, SpendTracker
from crucible.model.episodes import Row, Slot, Task, Usage
from crucible.model.errors import Paused
from crucible.sandbox.cancellation import Cancellation
from crucible.store.trajectories import Trajectories

HEARTBEAT = 0.25
CARRY_ON = "Run the same command again to carry on."


@dataclass(frozen=True)
class Orders:
    """How one measurement is run."""

    tasks: Mapping[str, Task]
    train: Mapping[str, Task]
    """Probes run on these, whichever tasks are measured."""
    seed_of: Callable[[Slot], int]
    arm_of: Callable[[Slot], str]
    """The name of the loaded arm that runs a slot."""
    versions: Mapping[str, str]
    """For each loaded arm, the key of its files."""
    jobs: int
    retries: int
    patience: float
    """Seconds for which an outage is waited out."""
    conditions: str
    failure_codes: frozenset[str]
    grace: float
    """Seconds that unwanted episodes get to end by themselves, before they are killed."""
    queued: int = 0
    """How many wanted episodes may be handed over at once, if that is more than `jobs`."""
    stops_early: bool = False
    """The rule may never use what is run beside its batch."""
    sealed: bool = False
    """An episode that has begun cannot be bought again, so it is left to finish."""
    alone: bool = False
    """No episode shares a batch, because a crash would lose the others for good."""
    metered: bool = False
    """Each model call is held against the limits before it is made."""
    most_surprises: float = inf
    """How many episodes of versions without a price may turn out far dearer than usual."""

    @property
    def on_train(self) -> bool:
        return self.tasks is self.train


@dataclass(eq=False)
class Flight:
    """One episode, and its account with the executor."""

    flights: "Flights"
    slot: Slot
    arm: str
    seed: int
    done: Callable[["Flight"], None]
    probe: bool = False
    """It only asks whether the evaluation works, on a train task. Its row is not kept."""
    faults: int = 0
    """Those that its slot has met before."""
    row: Row | None = None
    """None if it ended with nothing to say."""
    note: str = ""
    deposit: Deposit | None = None
    spent: dict[str, list[Usage]] = field(default_factory=dict)

    @property
    def once(self) -> bool:
        return self.flights.orders.sealed and not self.probe

    @property
    def version(self) -> str:
        return self.flights.orders.versions[self.arm]

    def begin(self) -> bool:
        if self.flights.is_open:
            sealed = self.slot if self.once else None
            self.deposit = self.flights.spending.begin_episode(self.version, sealed)
        return self.deposit is not None

    def spend(self, usage: Usage, role: str) -> bool:
        self.spent.setdefault(role, []).append(usage)
        self.flights.spending.spend(usage)
        return self.is_open()

    def is_open(self) -> bool:
        if self.deposit and self.once:
            return True
        return self.flights.is_open and not self.flights.spending.stop(episodes=not self.deposit)


class Flights:
    """On leaving its block, nothing is in flight."""

    def __init__(
        self, executor: Executor, spending: SpendTracker, trajectories: Trajectories, orders: Orders
    ) -> None:
        self.spending = spending
        self.orders = orders
        self.is_open = True
        self._executor = executor
        self._trajectories = trajectories
        self._cancellation = Cancellation()
        self._flying: set[Flight] = set()
        self._versions: Counter[str] = Counter()
        """How many episodes of each are in flight."""
        self._landed: queue.SimpleQueue[tuple[Flight, Future[Result]]] = queue.SimpleQueue()
        self._forgiven: set[Slot] = set()
        self._halt: BaseException | None = None

    def __len__(self) -> int:
        return len(self._flying)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self._settle(self.orders.grace)
            return
        self.is_open = False
        self._cancellation.cancel()
        # Keep what has ended already; the first error is the one to report.
        with contextlib.suppress(Exception):
            while self._flying and self.wait():
                pass

    def halt(self, reason: BaseException) -> None:
        """Begin nothing more. `may_launch` raises the reason once nothing is in flight."""
        self._halt, self.is_open = self._halt or reason, False

    def may_launch(self) -> bool:
        """False while a limit or a halt waits for the episodes in flight. Then it raises."""
        if not (stop := self._halt or self.spending.stop()):
            return True
        if not self.orders.sealed:
            if self._halt:
                self._settle(self.orders.grace)
            elif (self.spending.seconds_left() or 1) < 0:
                self._settle(0)
        if not self._flying:
            raise stop
        return False

    def admits(self, arm: str) -> bool:
        """Whether an episode may join those in flight, whose cost is known only once they end.

        If it would pass a limit even alone, the work halts.
        """
        orders, version = self.orders, self.orders.versions[arm]
        if orders.metered:
            return True
        if self._flying:
            episodes = self._versions + Counter([version])
            return self.spending.covers(episodes, orders.most_surprises)
        if stop := self.spending.stop(version=version):
            self.halt(stop)
        return not stop

    def launch(self, flight: Flight) -> None:
        orders = self.orders
        tasks = orders.train if flight.probe else orders.tasks
        task = tasks[flight.slot.task].as_input()
        episode = Episode(
            flight.arm, task, flight.seed, self._cancellation, flight.once, orders.alone
        )
        future = self._executor.submit(episode, flight)
        self._flying.add(flight)
        self._versions[flight.version] += 1
        future.add_done_callback(lambda done: self._landed.put((flight, done)))

    def wait(self, timeout: float = HEARTBEAT) -> bool:
        """Journal the next episode to end and all that have ended by then. False if none did."""
        try:
            self._land(*self._landed.get(timeout=min(max(timeout, 0), HEARTBEAT)))
        except queue.Empty:
            return False
        while not self._landed.empty():
            self._land(*self._landed.get())
        return True

    def fault(self, slot: Slot, faults: int) -> Row:
        """The row of a slot that has no result."""
        seed, conditions = self.orders.seed_of(slot), self.orders.conditions
        return Row(
            **slot._asdict(), seed=seed, status="infra", faults=faults, conditions=conditions
        )

    def _land(self, flight: Flight, future: Future[Result]) -> None:
        self._flying.remove(flight)
        self._versions -= Counter([flight.version])
        result = future.result()
        if result.status == "pause":
            self.halt(Paused(f"{result.note}\nThe work is paused. {CARRY_ON}", by_limit=False))
        # One lost machine takes many episodes at once, so a slot's first loss is no fault.
        forgiven = result.lost and self.orders.retries and flight.slot not in self._forgiven
        if forgiven:
            self._forgiven.add(flight.slot)
        if not (forgiven or result.status in ("pause", "stopped")):
            flight.row, flight.note = self._row(flight, result), result.note
        elif flight.once and flight.deposit:
            flight.row = self.fault(flight.slot, 1)
        unreported = not (result.usage or flight.spent) and (
            result.lost or result.status in ("crash", "malformed", "stopped")
        )
        self.spending.end_episode(
            flight.version,
            None if unreported else flight.deposit,
            result.usage,
            None if flight.probe else flight.row,
        )
        flight.done(flight)

    def _row(self, flight: Flight, result: Result) -> Row:
        by_role = {role: Usage.total(calls) for role, calls in flight.spent.items()}
        failure = result.failure or ("crash" if result.status == "crash" else None)
        trajectory = None if flight.probe else result.trajectory
        return Row.model_validate(
            {
                **flight.slot._asdict(),
                "seed": flight.seed,
                "status": result.status,
                "reward": result.reward,
                "metrics": result.metrics,
                "checks": result.checks,
                "failure": failure
                and (failure if failure in self.orders.failure_codes else "other"),
                "usage": Usage.total([*by_role.values(), *filter(None, [result.usage])]),
                "usage_by_role": by_role,
                "seconds": round(result.seconds, 6),
                "faults": flight.faults + (result.status == "infra"),
                "trajectory": trajectory and self._trajectories.put(trajectory),
                "reply": result.reply if result.status == "scored" else None,
                "conditions": self.orders.conditions,
            }
        )

    def _settle(self, grace: float) -> None:
        """Begin nothing more, and return when nothing is in flight."""
        self.is_open = False
        deadline = time.monotonic() + grace
        while self._flying and time.monotonic() < deadline:
            self.wait(deadline - time.monotonic())
        if self._flying:
            self._cancellation.cancel()
        while self._flying:
            self.wait()
