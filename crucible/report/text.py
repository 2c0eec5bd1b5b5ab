"""Figures and users' text, written the same way in every view."""

import re
from collections.abc import Mapping, Sequence

from crucible.episodes import Usage
from crucible.verdict import Verdict

# Control characters drive a terminal, and direction overrides disguise a diff.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """The text with its control characters spelled out."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def excerpt(text: str, most: int = 500, width: int = 2000) -> list[str]:
    """The first lines, made visible, and how many are left."""
    lines = visible(text).removesuffix("\n").split("\n")
    shown = [line if len(line) <= width else f"{line[:width]}…" for line in lines[:most]]
    return shown if len(lines) <= most else [*shown, f"… {len(lines) - most:,} more lines"]


def mean(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"


def gain(value: float | None) -> str:
    return "n/a" if value is None else f"{value:+z.3f}"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    """The first few names, and how many are left."""
    shown = ", ".join(one_line(name) for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown


def money(usage: Usage) -> str:
    if usage.cost_usd is None:
        return "unknown" if usage.unpriced else "none reported"
    return f"${usage.cost_usd:,.{4 if 0 < usage.cost_usd < 0.01 else 2}f}"


def labels(pairs: Mapping[str, str]) -> str:
    """What an assay wants said beside every result, such as "actor: scripted"."""
    return one_line(", ".join(f"{key}: {value}" for key, value in pairs.items()))


def bounds(verdict: Verdict) -> str:
    if verdict.lower_bound is None:
        return ""
    if verdict.upper_bound is None:
        return f"at least {gain(verdict.lower_bound)}"
    return f"{gain(verdict.lower_bound)} to {gain(verdict.upper_bound)}"


def gain_of(verdict: Verdict) -> str:
    """The paired gain or, labelled as such, the estimate that stopped the attempt early."""
    if verdict.improvement is None and verdict.screening_estimate is not None:
        return f"{gain(verdict.screening_estimate)} (screening)"
    return gain(verdict.improvement)


def facts(verdict: Verdict) -> dict[str, str]:
    """A verdict's figures by name, leaving out those that it lacks."""
    figures = {
        "Baseline": mean(verdict.baseline_mean),
        "Candidate": mean(verdict.candidate_mean),
        "Gain": gain_of(verdict),
        "Bounds": bounds(verdict),
        "p-value": "" if verdict.p_value is None else f"{verdict.p_value:.3g}",
        "Pairs": f"{verdict.pairs:,}" if verdict.pairs else "",
        "Method": one_line(verdict.method or ""),
    }
    return {name: value for name, value in figures.items() if value not in ("", "n/a")}
