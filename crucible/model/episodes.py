"""What is measured and what comes back: tasks, slots, usage and rows."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

Arm = Literal["baseline", "candidate", "start"]
"""The start commit runs only for `no_worse` guards, once the baseline has moved on from it."""

# scored: has a reward. infra: a declared fault that outlasted its retries.
# crash: an exception, dead process or timeout. malformed: no usable reward.
Status = Literal["scored", "infra", "crash", "malformed"]

# The only words about a failure that reach a producer, besides the contract's own additions.
FAILURE_CODES = (
    "wrong_answer",
    "wrong_format",
    "wrong_state",
    "missing_action",
    "wrong_arguments",
    "unexpected_write",
    "missing_information",
    "needless_handoff",
    "malformed_call",
    "unknown_tool",
    "tool_errors",
    "empty_reply",
    "context_overflow",
    "step_limit",
    "no_progress",
    "answer_held",
    "filtered",
    "timeout",
    "crash",
    "other",
)


class Frozen(BaseModel):
    """An immutable record that refuses unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def digest(value: object) -> str:
    """SHA-256 of a JSON value, whatever the order of its keys."""
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


class Task(Frozen):
    id: str
    family: str
    payload: dict[str, Any] = Field(default_factory=dict)

    def as_input(self) -> dict[str, Any]:
        """The dictionary that an episode receives."""
        return {"id": self.id, "family": self.family, **self.payload}


class Slot(NamedTuple):
    """One episode's place in an attempt. Both arms share a seed for the same task and trial."""

    arm: Arm
    task: str
    trial: int

    def seed(self, of_measurement: int) -> int:
        return int(digest([of_measurement, self.task, self.trial])[:8], 16) >> 1


class Usage(Frozen):
    """What some work consumed. A cost of None is unknown, never free."""

    calls: int = Field(0, ge=0)
    tokens: int = Field(0, ge=0)
    cost_usd: float | None = Field(None, ge=0)

    @property
    def unpriced(self) -> bool:
        return self.cost_usd is None and bool(self.calls or self.tokens)

    @classmethod
    def total(cls, parts: Iterable["Usage"]) -> Self:
        """The sum, whose cost is unknown if any part used a model at an unknown price."""
        parts = list(parts)
        costs = [part.cost_usd for part in parts if part.cost_usd is not None]
        known = bool(costs) and not any(part.unpriced for part in parts)
        return cls(
            calls=sum(part.calls for part in parts),
            tokens=sum(part.tokens for part in parts),
            cost_usd=sum(costs) if known else None,
        )


class Row(Frozen):
    """The outcome of one slot. It holds no evaluator text."""

    arm: Arm
    task: str
    trial: int
    seed: int = 0
    status: Status = "scored"
    reward: float | None = None
    metrics: dict[str, float] = Field(default_factory=dict)
    checks: dict[str, bool] = Field(default_factory=dict)
    failure: str | None = None
    usage: Usage = Usage()
    usage_by_role: dict[str, Usage] = Field(default_factory=dict)
    seconds: float = 0.0
    faults: int = 0
    """Declared infrastructure faults that this slot met, retried or not."""
    trajectory: str | None = None
    """SHA-256 of the trajectory, which is stored outside git objects."""
    reply: str | None = None
    """A digest of what the agent gave, without the judge's words. It shows a cached reply."""
    conditions: str | None = None
    """A digest of the software and variables that it ran under. No pair mixes two."""

    @property
    def slot(self) -> Slot:
        return Slot(self.arm, self.task, self.trial)
