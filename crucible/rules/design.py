"""What a verdict depends on, and what a running rule offers."""

from collections.abc import Mapping, Sequence
from math import ceil, log2
from typing import Protocol

from pydantic import Field

from crucible.contract.criteria import Budget, Metric, Promotion
from crucible.model.episodes import Frozen, Row, Slot
from crucible.model.errors import CrucibleError
from crucible.model.verdict import Evidence, Verdict
from crucible.rules.knowledge import BaselineStats

RULE_VERSION = 2


class Design(Frozen):
    """Everything that a verdict depends on, apart from the rows."""

    promotion: Promotion
    budget: Budget = Budget()
    families: dict[str, str]
    """Task id to family, in the pack's order."""
    contents: dict[str, str] = Field(default_factory=dict)
    """Task id to the digest of its payload, if it has one."""
    seed: int = 0
    """Draws the order of tasks. Each attempt has its own."""
    stored: BaselineStats = BaselineStats()
    margin: float = Field(0, ge=0)
    """The null hypothesis is a gain of at most minus this."""
    version: int = RULE_VERSION
    metric: Metric = Metric()
    deterministic: bool = False
    """The contract says that a task always gives the same result."""
    baseline_is_start: bool = True
    """If not, the metric's guards are measured against a third arm, "start"."""
    horizon: int | None = Field(None, ge=0)
    """The episodes that a sequential proof may use. It then buys only pairs."""
    sealed: bool = False
    """No episode can be run again, so one that gives no result is judged both ways."""


class Rule(Protocol):
    """Runs one measurement: says which episodes it wants, takes their rows, gives the verdict."""

    design: Design
    trace: list[Evidence]
    consumed: list[Row]

    @property
    def most_episodes(self) -> int:
        """The most that it can ask for, apart from pairs that crashes or vetoes call for."""

    def wanted(self) -> Sequence[Slot]:
        """The next batch, which is empty once the measurement is decided."""

    def ahead(self, count: int) -> Sequence[Slot]:
        """Guesses at the slots after that batch. Running them never changes the verdict."""

    def fillers(self, jobs: int) -> Sequence[Slot]:
        """What to run beside the batch. A guess is run only where the batch leaves jobs idle."""

    def consume(self, rows: Mapping[Slot, Row]) -> None:
        """Take the wanted slots' rows. One that is missing ends the measurement."""

    def verdict(self) -> Verdict:
        """The verdict. A measurement that still wants rows is INVALID for lack of coverage."""

    def stored(self) -> BaselineStats:
        """What the next attempt starts from: knowledge of the candidate after a KEEP."""


def check_design(design: Design) -> None:
    """Refuse a design under which no result could mean anything."""
    method, alpha = design.promotion.method, design.promotion.alpha
    count = len(set(design.families.values()))
    if not count:
        raise CrucibleError("there are no tasks to measure")
    _check_units(design)
    exact = design.deterministic and not design.sealed
    if (
        method == "fixed"
        and len(design.families) > 1
        and not exact
        and count < fewest_families(alpha)
    ):
        raise CrucibleError(
            f"too few families: with {count}, the fixed test can never reach alpha = {alpha:g}, "
            f"even if every family gains. It needs at least {fewest_families(alpha)}: add tasks "
            "from more families, or raise alpha"
        )
    if method == "bootstrap" and count < 2:
        raise CrucibleError("too few families: the bootstrap needs at least 2 to resample")


def fewest_families(alpha: float) -> int:
    """Below this many, even a gain in every family has a p-value above alpha."""
    return ceil(-log2(alpha))


def _check_units(design: Design) -> None:
    if not design.metric.is_reward:
        return
    for key in ("target_gain", "min_gain", "floor"):
        if not 0 <= (found := getattr(design.promotion, key) or 0) <= 1:
            raise CrucibleError(f"`{key}` = {found:g}, but rewards lie between 0 and 1")
    if design.margin >= 1:
        raise CrucibleError(f"the margin is {design.margin:g}, but for rewards it must be below 1")
