"""Everything that measuring two commits needs, opened once for a command."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pygit2

from crucible.assay import Access
from crucible.confine.processes import Warden
from crucible.confine.role import Role
from crucible.contract import Surface
from crucible.episodes import FAILURE_CODES, Arm, Row, Slot, Task
from crucible.errors import CrucibleError
from crucible.freeze import Basis, env_files
from crucible.measure.driver import Driver, Orders
from crucible.measure.executor import Executor, Setup
from crucible.measure.local import LocalExecutor
from crucible.measure.tab import Tab
from crucible.promotion import Design, Referee
from crucible.report.text import some
from crucible.store import refs
from crucible.store.chain import Content
from crucible.store.history import Measurement, row_files
from crucible.store.journal import Journal, Spend
from crucible.store.repository import other_checkouts
from crucible.store.trajectories import Trajectories
from crucible.surface import covers
from crucible.verdict import Verdict
from crucible.watcher import Watcher

DEFAULT_JOBS = 8
GRACE = 1.0
METERED_GRACE = 60.0


@dataclass(frozen=True)
class Running:
    """How a command runs its episodes. None of it can change a verdict."""

    jobs: int | None = None
    """By default DEFAULT_JOBS, or all of a cluster's threads."""
    cluster: str | None = None
    watcher: Watcher = Watcher()  # noqa: RUF009 - it holds no state


@dataclass(frozen=True)
class Measured:
    referee: Referee
    files: dict[str, Content]
    """The rows and the stored rates, as a record holds them."""
    note: str | None


class Lab:
    def __init__(
        self, basis: Basis, running: Running, journal: Journal, warden: Warden, executor: Executor
    ) -> None:
        self.basis = basis
        self.running = running
        self.journal = journal
        self.warden = warden
        self._executor = executor
        self._contract = basis.project.contract
        self._runner = self._contract.assay.runner()
        self._included = basis.snapshots.untracked(basis.project.root, basis.terms.included)

    def load(self, baseline: str, candidate: str | None = None) -> None:
        commits: dict[Arm, str | None] = {"baseline": baseline, "candidate": candidate}
        withheld, snapshots = self.basis.terms.withheld, self.basis.snapshots
        self._executor.load(
            {
                arm: snapshots.of(commit, without=withheld, extra=self._included)
                for arm, commit in commits.items()
                if commit
            }
        )

    def check(self, baseline: str) -> None:
        """Refuse, before anything is spent or written, a set-up that cannot run."""
        cap = self._contract.limits.max_cost_usd or self._contract.budget.max_cost_usd
        require_prices(self._runner.unpriced, cap)
        self._refuse_shared_surface(baseline)
        assay = self._contract.assay
        named = role_of(self.basis, "assay", assay).variables
        if not self.running.cluster and (
            unset := [name for name in assay.env if name not in named]
        ):
            self.running.watcher.notice(f"`assay.env` names {some(unset)}, which is not set.")
        self.load(baseline)
        self._executor.check("baseline")

    def _refuse_shared_surface(self, baseline: str) -> None:
        project, terms = self.basis.project, self.basis.terms
        for text in self._contract.assay.read:
            if (opened := project.tree_path(project.path(text))) is None:
                continue
            inside = Surface(paths=(opened,))
            for path in self.basis.snapshots.of(baseline, without=terms.withheld).files:
                if covers(terms.surface, path) and covers(inside, path):
                    raise CrucibleError(
                        f"`assay.read` opens your checkout's {path}, which would be the same for "
                        "both arms. Remove it, and open that file by a relative path."
                    )

    def tab(self, work: str, earlier: Spend | None = None) -> Tab:
        return Tab(self.journal, work, self._contract.limits, earlier or Spend())

    def measure(
        self,
        title: str,
        design: Design,
        tab: Tab,
        known: Iterable[Row] = (),
        sealed: Sequence[Task] | None = None,
    ) -> Measured:
        """Judge the loaded arms, on the train tasks unless sealed ones are given."""
        referee = Referee(design)
        self.running.watcher.step(title, tab, None if sealed else referee)
        driver = self._driver(design.seed, tab, known, sealed)
        driver.follow(referee)
        files = {**row_files(referee.consumed, driver.rows.values()), "stored.json": design.stored}
        return Measured(referee, files, driver.note)

    def run(
        self, title: str, slots: Sequence[Slot], seed: int, tab: Tab
    ) -> tuple[list[Row], str | None]:
        """Run train slots outside any rule. Returns their rows and a note on failures."""
        self.running.watcher.step(title, tab)
        driver = self._driver(seed, tab, (), None)
        return driver.run(slots), driver.note

    def facts(self, verdict: Verdict, spend: Spend) -> dict[str, Any]:
        """A ruling's fields, apart from the commits that it is about."""
        return dict(verdict) | {
            "episodes": spend.episodes,
            "usage": spend.usage,
            "seconds": round(spend.seconds, 3),
            "isolation": self.basis.terms.isolation.mode,
            "labels": self.basis.terms.labels,
        }

    def _driver(
        self, seed: int, tab: Tab, known: Iterable[Row], sealed: Sequence[Task] | None
    ) -> Driver:
        assay = self._contract.assay
        orders = Orders(
            tasks={task.id: task for task in sealed or self.basis.tasks},
            seed=seed,
            jobs=self.running.jobs or self._executor.capacity(),
            retries=0 if sealed else assay.retries,
            failure_codes=frozenset((*FAILURE_CODES, *assay.failure_codes)),
            # A metered episode stops by itself, and says what its last call cost.
            grace=GRACE if self._runner.options is None else METERED_GRACE,
            sealed=bool(sealed),
        )
        return Driver(self._executor, tab, Trajectories(self.basis.project.repo), orders, known)


@contextmanager
def open_lab(basis: Basis, running: Running, journal_name: str) -> Iterator[Lab]:
    assay = basis.project.contract.assay
    runner = assay.runner()
    setup = Setup(runner, role_of(basis, "assay", assay, runner.env), assay.timeout)
    with ExitStack() as stack:
        # For laying out files, as in git's own checkout, zlib's checksum is enough.
        pygit2.settings.enable_strict_hash_verification(False)
        stack.callback(pygit2.settings.enable_strict_hash_verification, True)
        warden = stack.enter_context(Warden())
        journal = stack.enter_context(closing(Journal(basis.project.repo, journal_name)))
        executor: Executor
        if running.cluster:
            from crucible.measure.cluster import connect

            executor = connect(running.cluster, setup, basis.terms.build)
        else:
            executor = LocalExecutor(setup, warden, running.jobs or DEFAULT_JOBS)
        yield Lab(basis, running, journal, warden, stack.enter_context(closing(executor)))


def require_prices(unpriced: Sequence[str], cap: float | None) -> None:
    if unpriced and cap:
        raise CrucibleError(
            f"`max_cost_usd` is set, but the price of {', '.join(unpriced)} is unknown. "
            "State its `prices`, or cap `max_tokens`, `max_calls` or `max_episodes` instead."
        )


def role_of(
    basis: Basis, table: Literal["assay", "producer"], access: Access, env: Sequence[str] = ()
) -> Role:
    project, terms = basis.project, basis.terms
    contract = project.contract
    unseen = [contract.tasks.sealed, *env_files(project), *terms.withheld]
    answers: Sequence[Path] = ()
    if table == "producer":
        unseen += [contract.tasks.train, *terms.train_paths]
        answers = contract.assay.runner().answers
    git_dir = refs.common_dir(project.repo)
    return Role(
        table=table,
        access=access,
        checkout=project.root,
        confined=terms.isolation.mode == "os",
        forbidden=[git_dir, *answers, *(project.path(text) for text in unseen if text)],
        other_checkouts=other_checkouts(project.repo),
        env=env,
    )


def rows_to_carry(earlier: Measurement, verdict: Verdict) -> list[Row]:
    """The rows of an INVALID measurement that still stand: all that no fault or outage spoilt."""
    if "infrastructure_contamination" not in verdict.reasons:
        rows = earlier.all_rows()
        # A candidate that scored elsewhere could use unusable rewards to have failures run again.
        picky = any(row.arm == "candidate" and row.status == "scored" for row in rows)
        return [
            row for row in rows if row.status != "malformed" or (picky and row.arm == "candidate")
        ]
    used, named = earlier.rows(), set(verdict.tasks)
    unused = earlier.record.rows("unused.jsonl")
    return [
        row
        for rows, all_suspect in ((used, False), (unused, True))
        for row in rows
        if row.status != "infra"
        and not ((all_suspect or row.task in named) and (row.status == "crash" or row.faults))
    ]
