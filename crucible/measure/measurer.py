"""Runs an experiment's episodes on commits: for rules, or for a plain list of slots."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

import pygit2

from crucible.campaign.access import assay_policy
from crucible.campaign.freeze import Experiment
from crucible.campaign.provenance import provenance_of
from crucible.campaign.recording import Measured
from crucible.measure import schedules
from crucible.measure.carrying import known_rows, known_sealed_rows, rows_of_commit
from crucible.measure.driver import Driver
from crucible.measure.executor import Executor, Setup
from crucible.measure.flights import Flights, Orders
from crucible.measure.health import Health
from crucible.measure.interrupts import deferring_interrupts
from crucible.measure.local import LocalExecutor
from crucible.measure.options import RunOptions
from crucible.measure.outages import Outages, canary
from crucible.measure.setup_checks import check_setup
from crucible.measure.spending import SpendTracker
from crucible.model.episodes import FAILURE_CODES, Row, Slot, Task
from crucible.rules.promotion import Design, Rule, rule_for
from crucible.sandbox.processes import ProcessLauncher
from crucible.store.history import History
from crucible.store.records import Provenance
from crucible.store.snapshot import Snapshot
from crucible.store.trajectories import Trajectories

GRACE = 1.0
METERED_GRACE = 60.0
REMEMBERED_COMMITS = 64
CLUSTER_QUEUE = 1024
"""A cluster that adapts grows only when it sees more tasks than threads."""
SURPRISES_AMONG_MANY = 4
"""Exploring tries ever new versions, and would crawl if each were feared to be dear."""
FINISHING = (
    "Stopping once the sealed episodes in flight have ended, since none can run twice. "
    "Interrupt again to lose them."
)


class Measurer:
    def __init__(
        self, experiment: Experiment, options: RunOptions, executor: Executor, timed: bool
    ) -> None:
        self.timed = timed
        self._provenance = provenance_of(experiment)
        self._checked = False
        self._experiment = experiment
        self._options = options
        self._watcher = options.watcher
        self._executor = executor
        self._queues = bool(options.cluster and not options.jobs and not timed)
        self._health = Health()
        self._arms: dict[str, str | Snapshot] = {}
        self._commits: deque[str] = deque(maxlen=REMEMBERED_COMMITS)
        self._versions: dict[str, str] = {}
        self._recalled: list[tuple[str, Row]] = []

    @property
    def provenance(self) -> Provenance:
        """The sandbox is known once it has been tried, and a cluster's workers may differ in it."""
        sandbox = self._executor.sandbox_kind() if self._checked else None
        return self._provenance.model_copy(update={"sandbox": sandbox})

    @property
    def jobs(self) -> int:
        """How many episodes are kept in flight."""
        return self._executor.capacity()

    @property
    def startup_seconds(self) -> float:
        return self._executor.startup_seconds()

    def load(self, arms: Mapping[str, str | Snapshot]) -> None:
        """Load commits or snapshots. Without a "baseline", the best known arm stays for probes."""
        if "baseline" not in arms and self._arms:
            arms = {"baseline": self._arms[self._health.best_known(self._arms)], **arms}
        self._arms, of = dict(arms), self._experiment.snapshot
        files = {name: of(each) if isinstance(each, str) else each for name, each in arms.items()}
        self._commits.extend(files[name].key for name in arms if isinstance(arms[name], str))
        self._versions = {name: each.key for name, each in files.items()}
        self._health.load(self._versions, self._commits)
        self._executor.load(files)

    def load_pair(self, baseline: str, candidate: str) -> None:
        """Guards are held against the start commit, which runs too once it is not the baseline."""
        terms = self._experiment.terms
        start = {"start": terms.start} if terms.metric.guards and baseline != terms.start else {}
        self.load({"baseline": baseline, "candidate": candidate, **start})

    def check(self, baseline: str) -> None:
        """Refuse a set-up that cannot run. It costs nothing."""
        check_setup(self._experiment, self._options, baseline)
        self.load({"baseline": baseline})
        self._executor.check("baseline")
        self._checked = True

    def recall(self, history: History) -> None:
        """Learn from the records what the loaded commits score, and what an episode costs."""
        for arm, commit in self._arms.items():
            rows = rows_of_commit(history, commit) if isinstance(commit, str) else []
            self._health.recall(arm, rows)
            self._recalled += [(self._versions[arm], row) for row in rows]

    def measure(
        self, title: str, design: Design, spending: SpendTracker, known: Iterable[Row] = ()
    ) -> Measured:
        """Judge the loaded arms on the train tasks."""
        orders = replace(self._orders(design.seed), stops_early=_stops_early(design))
        rows = known_rows(known, spending, orders.conditions, self._arms)
        driver = self._driver(self._flights(orders, spending), rows, ["baseline"])

        def start() -> Rule:
            self._watcher.step(title, spending, rule := rule_for(design))
            return rule

        return _measured(driver.follow(start), driver.bought(), driver.note)

    def measure_several(
        self, title: str, design: Design, spending: SpendTracker, known: Mapping[int, Iterable[Row]]
    ) -> dict[int, Measured]:
        """Judge each of these candidates, loaded as `candidate_arm(number)`, against one base."""
        orders = replace(
            self._orders(design.seed),
            seed_of=lambda slot: schedules.unshifted(slot).seed(design.seed),
            arm_of=schedules.arm_of,
            stops_early=_stops_early(design),
        )
        carried = (row for n, rows in known.items() for row in schedules.shifted_rows(rows, n))
        # A row of the base is in several pairs, so none of another build is kept.
        rows = known_rows(carried, spending, orders.conditions, None)
        driver = self._driver(self._flights(orders, spending), rows, ["baseline"])
        self._watcher.step(title, spending)
        done = driver.follow(lambda: schedules.Candidates({n: rule_for(design) for n in known}))
        return {
            number: _measured(rule, schedules.rows_of(driver.bought(), number), driver.note)
            for number, rule in done.rules.items()
        }

    def measure_sealed(
        self, design: Design, spending: SpendTracker, tasks: Mapping[str, Task]
    ) -> Measured:
        """Run the sealed episodes that have not begun. `spending` goes by the burn's id."""
        orders = replace(self._orders(design.seed), tasks=tasks, retries=0, sealed=True)
        orders = replace(orders, alone=self._health.recalled["crashes"] > 0)
        flights = self._flights(orders, spending)
        rows = known_sealed_rows(spending, design.seed, orders.conditions)
        driver = self._driver(flights, rows, ["candidate", "baseline"])

        def finish() -> None:
            flights.halt(KeyboardInterrupt())
            self._watcher.notice(FINISHING)

        self._watcher.step("measuring the sealed pack", spending)
        with deferring_interrupts(finish):
            rule = driver.follow(lambda: rule_for(design))
        return Measured(rule.verdict(), rule.consumed, driver.bought(), note=driver.note)

    def run(
        self,
        title: str,
        slots: Sequence[Slot],
        seed: int,
        spending: SpendTracker,
        arm_of: Callable[[Slot], str] | None = None,
        whole: bool = False,
        tasks: Sequence[Task] | None = None,
    ) -> tuple[list[Row], str | None]:
        """Run slots of train or of `tasks`, outside any rule. Returns rows and a note on failures.

        It ends early at a fault or an unusable result. With `whole` it goes on, and leaves out
        only the tasks that have never scored and on which two arms got stuck.
        """
        self._watcher.step(title, spending)
        orders, asked = self._orders(seed), set(slots)
        if arm_of:
            orders = replace(orders, arm_of=arm_of, most_surprises=SURPRISES_AMONG_MANY)
        if tasks:
            orders = replace(orders, tasks={task.id: task for task in tasks})
        earlier = known_rows((), spending, orders.conditions, ())
        rows = [row for row in earlier if row.slot in asked]
        driver = self._driver(self._flights(orders, spending), rows, list(self._arms))
        driver.skips = lambda slot: self._health.is_broken(slot.task) if whole else driver.spoilt
        driver.follow(lambda: schedules.PlainList(slots))
        return [driver.rows[slot] for slot in slots if slot in driver.rows], driver.note

    def canary(self, spending: SpendTracker) -> str | None:
        """Why the loaded arms do not work as they did on train, if they do not."""
        self._watcher.step("running a canary on train tasks", spending)
        with self._flights(self._orders(0), spending) as flights:
            return canary(flights, self._health)

    def _orders(self, seed: int) -> Orders:
        experiment, assay = self._experiment, self._experiment.contract.assay
        excluded = set(self._provenance.excluded)
        train = {task.id: task for task in experiment.tasks if task.id not in excluded}
        metered = experiment.runner.options is not None
        return Orders(
            tasks=train,
            train=train,
            seed_of=lambda slot: slot.seed(seed),
            arm_of=lambda slot: slot.arm,
            versions=self._versions,
            jobs=self.jobs,
            queued=max(CLUSTER_QUEUE, 2 * self.jobs) if self._queues else 0,
            retries=assay.retries,
            patience=experiment.contract.limits.max_outage_seconds,
            conditions=self._provenance.conditions,
            failure_codes=frozenset((*FAILURE_CODES, *assay.failure_codes)),
            # A metered episode stops by itself, and says what its last call cost.
            grace=METERED_GRACE if metered else GRACE,
            metered=metered,
        )

    def _flights(self, orders: Orders, spending: SpendTracker) -> Flights:
        spending.recall(self._recalled)
        self._recalled = []
        return Flights(self._executor, spending, Trajectories(self._experiment.repo), orders)

    def _driver(self, flights: Flights, known: Sequence[Row], trusted: Sequence[str]) -> Driver:
        arms = ((flights.orders.arm_of(row.slot), row) for row in known)
        # The journal may also hold rows of a candidate that has been decided since.
        flights.spending.recall((self._versions.get(arm, arm), row) for arm, row in arms)
        outages = Outages(flights, self._health, trusted, self._watcher)
        return Driver(flights, self._health, outages, known)


def _stops_early(design: Design) -> bool:
    return design.promotion.method == "sequential" and not design.deterministic


def _measured(rule: Rule, rows: Sequence[Row], note: str | None) -> Measured:
    return Measured(rule.verdict(), rule.consumed, rows, rule.design.stored, rule.stored(), note)


@contextmanager
def open_measurer(
    experiment: Experiment, options: RunOptions, launcher: ProcessLauncher
) -> Iterator[Measurer]:
    assay, terms = experiment.contract.assay, experiment.terms
    setup = Setup.of(
        assay,
        assay_policy(experiment),
        start=experiment.grader_snapshot() if assay.grader else None,
        reference=terms.reference,
        metric=None if terms.metric.name == "reward" else terms.metric.name,
        guarded=tuple(terms.metric.guards),
    )
    with ExitStack() as stack:
        # For laying out files, as in git's own checkout, zlib's checksum is enough.
        pygit2.settings.enable_strict_hash_verification(False)
        stack.callback(pygit2.settings.enable_strict_hash_verification, True)
        executor: Executor
        if options.cluster:
            from crucible.measure.cluster import connect

            executor = connect(options.cluster, setup, assay.build(), options.jobs)
        else:
            executor = LocalExecutor(setup, launcher, options.jobs)
        yield Measurer(experiment, options, stack.enter_context(closing(executor)), setup.timed)
