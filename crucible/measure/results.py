"""Turns whatever an episode returned into a result."""

import json
import re
import reprlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from crucible.model.episodes import Status, Usage, digest

NAME = re.compile(r"[\w .:/-]{1,64}")
MAX_NAMES = 100
REPLY_DIGITS = 12
OBSERVED = ("cost_usd", "tokens", "seconds")
"""Metrics that come from the usage and the clock."""
TOKEN_SPELLINGS = (
    ("tokens",),
    ("total_tokens",),
    # Anthropic counts cached input apart. OpenAI's and Codex's counts of it are parts of the input.
    ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"),
    ("prompt_tokens", "completion_tokens"),
)


@dataclass
class Result:
    status: Status | Literal["pause", "stopped"]
    """Besides a row's statuses: the provider needs the operator, or the kernel ended it."""
    reward: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    checks: dict[str, bool] = field(default_factory=dict)
    failure: str | None = None
    usage: Usage | None = None
    """What the episode reported at its end, beyond what it told its meter."""
    seconds: float = 0.0
    trajectory: str | None = None
    """As JSON text."""
    reply: str | None = None
    lost: bool = False
    """Its machine went away, which says nothing about its arm."""
    note: str = ""
    """For the operator alone. It is never recorded."""


@dataclass(frozen=True)
class Wanted:
    """What a result must hold, and may say."""

    metric: str | None = None
    guarded: Sequence[str] = ()
    metered: bool = False
    """Only a plug-in may pause or stop: candidate code could use either to dodge a failure."""


def read_usage(value: object) -> Usage:
    if not isinstance(value, Mapping):
        raise ValueError("`usage` must be an object of `calls`, `tokens` and `cost_usd`")
    spelling = next((keys for keys in TOKEN_SPELLINGS if keys[0] in value), ())
    try:
        tokens = sum(value.get(key) or 0 for key in spelling)
        return Usage(calls=value.get("calls") or 0, tokens=tokens, cost_usd=value.get("cost_usd"))
    except (ValueError, TypeError):
        raise ValueError(f"`usage` holds no amounts: {reprlib.repr(value)}") from None


def reported_usage(value: object) -> Usage | None:
    """The usage in something that is no result, such as the last words of a crash."""
    try:
        return read_usage(value.get("usage")) if isinstance(value, dict) else None
    except ValueError:
        return None


def read_result(value: Any, wanted: Wanted = Wanted(), trajectory: Any = None) -> Result:
    """The `trajectory` stands in where the result has none."""
    fields = value if isinstance(value, dict) else _of_number(value, wanted.metric)
    result = Result("scored")
    try:
        if fields.get("usage") is not None:
            result.usage = read_usage(fields["usage"])
        status, detail = fields.get("status"), fields.get("detail")
        if status == "infra" or (wanted.metered and status in ("pause", "stopped")):
            result.status, result.note = status, str(detail or "no detail given")
            return result
        if status in ("error", "crash", "timeout"):
            result.status, result.note = "crash", f"the episode reported the status {status!r}"
            result.note += f": {detail}" if detail else ""
            result.failure = "timeout" if status == "timeout" else None
        else:
            result.checks = _checks(fields.get("checks") or {})
            result.reward, result.metrics = _measures(fields, wanted)
            result.failure = str(fields["failure"]) if fields.get("failure") else None
    except ValueError as error:
        result.status, result.note = "malformed", str(error)
        return result
    trajectory = fields.get("trajectory", trajectory)
    result.reply = reply_digest(trajectory)
    if remarks := fields.get("remarks") or fields.get("feedback") or result.note:
        trajectory = {"remarks": str(remarks), "trajectory": trajectory}
    if trajectory is not None:
        result.trajectory = json.dumps(trajectory)
    return result


def reply_digest(reply: object) -> str | None:
    return None if reply is None else digest(reply)[:REPLY_DIGITS]


def _of_number(value: object, metric: str | None) -> dict[str, Any]:
    if metric in (None, "reward"):
        return {"reward": value}
    if metric in OBSERVED:
        # A function that is only timed may return anything.
        return {"reward": value} if isinstance(value, int | float) and 0 <= value <= 1 else {}
    return {"metrics": {metric: value}}


def _measures(fields: Mapping[str, Any], wanted: Wanted) -> tuple[float | None, dict[str, float]]:
    needed = {wanted.metric or "reward", *wanted.guarded}
    given = fields.get("metrics") or {}
    if not (isinstance(given, dict) and len(given) <= MAX_NAMES):
        raise ValueError(f"`metrics` must map up to {MAX_NAMES} names to numbers")
    given = {name: fields[name] for name in needed - {"reward"} if name in fields} | given
    # Other metrics are only shown, so one that is no number spoils nothing.
    metrics = {
        name: float(value)
        for name, value in given.items()
        if (name in needed or NAME.fullmatch(name)) and _is_finite(value)
    }
    for name in sorted(needed - metrics.keys() - {"reward"}):
        if name in given:
            raise ValueError(f"`{name}` must be a finite number, not {reprlib.repr(given[name])}")
        if name not in OBSERVED:
            raise ValueError(f"the result has no `{name}` in its `metrics`")
    if metrics.get("seconds", 0) < 0:
        raise ValueError(f"`seconds` cannot be {metrics['seconds']}")
    if "reward" in needed and "reward" not in fields:
        raise ValueError(f"the result has no `reward` among {reprlib.repr(list(fields))}")
    has_reward = "reward" in needed or fields.get("reward") is not None
    return _reward(fields["reward"]) if has_reward else None, metrics


def _is_finite(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) <= sys.float_info.max


def _reward(value: object) -> float:
    if not isinstance(value, int | float) or not 0 <= value <= 1:
        raise ValueError(f"the reward must be a number from 0 to 1, not {reprlib.repr(value)}")
    return float(value)


def _checks(value: object) -> dict[str, bool]:
    if not (
        isinstance(value, dict)
        and len(value) <= MAX_NAMES
        and all(NAME.fullmatch(name) and held in (0, 1) for name, held in value.items())
    ):
        raise ValueError(f"`checks` must map short names to booleans, not {reprlib.repr(value)}")
    return {name: bool(held) for name, held in value.items()}
