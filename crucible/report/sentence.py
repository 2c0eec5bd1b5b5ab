"""A verdict in plain words: its real cause, and what would help."""

from typing import Literal

from crucible.model.text import count
from crucible.model.verdict import Verdict
from crucible.report import figures, text
from crucible.report.reasons import ANOTHER, CAUSES, LOOK, LOPSIDED, Cause
from crucible.report.units import Unit

Kind = Literal["search", "compare", "score", "attest"]

BEHIND, FAR_BEHIND = -0.1, -0.25
"""Differences in reward or, in other units, shares of the baseline's mean."""
TELLING_CRASHES = 0.05
"""The share of all episodes at which the candidate's further crashes explain a REJECT."""

_AFTER_A_PASS: dict[Kind, str] = {
    "search": "It is now part of the search head",
    "compare": "The evidence supports merging it",
    "score": "The evidence supports adopting it",
    "attest": "`crucible export` writes the patch, and releasing it is your decision",
}
_RANK = {reason: rank for rank, reason in enumerate(CAUSES)}


def explain(verdict: Verdict, *, kind: Kind = "search", margin: float = 0) -> str:
    """Why the verdict is what it is, and what to do next.

    `margin` is that of --no-worse-than, where the question was only whether harm is done.
    """
    return " ".join(f"{part}." for part in cause_of(verdict, kind, margin))


def cause_of(verdict: Verdict, kind: Kind = "search", margin: float = 0) -> Cause:
    if figures.passed(verdict):
        return Cause(_why_it_passed(verdict, kind, margin), _AFTER_A_PASS[kind])
    reason, name = _leading(verdict)
    cause = CAUSES.get(reason, Cause(f"The verdict is {verdict.verdict}", "See its reasons"))
    if reason in ("worse", "no_evidence_of_gain"):
        cause = _no_gain(verdict, reason, margin)
    elif verdict.reasons == ("infrastructure_contamination",):
        cause = LOPSIDED
    elif reason == "empty_change" and kind == "compare":
        advice = "Make an edit first, or judge your last commit with `crucible compare HEAD~1 HEAD`"
        cause = Cause("Both versions hold the same files", advice)
    if kind == "attest":
        cause = cause._replace(advice="The sealed tasks are spent, so another try needs new ones")
    elif kind == "score" and verdict.verdict == "INVALID":
        cause = cause._replace(advice="Mend that, and run the evaluation again for those tasks")
    elif kind == "score" and "{show}" in cause.advice:
        cause = cause._replace(advice="Look at the candidate's worst results in its file")
    details = _details(verdict, kind, name)
    return Cause(*(part.format_map(details) for part in cause))


def _leading(verdict: Verdict) -> tuple[str, str]:
    """The reason that explains most, and the check or guard that it names."""
    reasons = [reason.partition(":")[::2] for reason in verdict.reasons]
    baseline, candidate = verdict.crashes
    further = candidate - 2 * baseline
    telling = further >= max(2, TELLING_CRASHES * verdict.episodes_used)
    if ("veto_failed", "no_crash") in reasons or (telling and verdict.verdict == "REJECT"):
        reasons.append(("crashes", ""))
    if ("veto_failed", "reward") in reasons and not Unit.of(verdict).is_reward:
        reasons.append(("reward_fell", "reward"))
    return min(reasons, key=lambda each: _RANK.get(each[0], len(_RANK)), default=("", ""))


def _no_gain(verdict: Verdict, reason: str, margin: float) -> Cause:
    unit, hint, rough = Unit.of(verdict), figures.hint(verdict) or 0, figures.is_rough(verdict)
    if reason == "worse" and not rough and _is_surely_worse(verdict):
        return CAUSES["worse"]
    scale = 1 if unit.is_reward else abs(verdict.baseline_mean or 0)
    if reason == "worse" or hint < min(BEHIND * scale, -margin):
        far = "far " * (hint <= FAR_BEHIND * scale)
        if not verdict.episodes_used:
            return Cause("The edit fell behind while it was explored, perhaps by chance", LOOK)
        if not rough:
            return Cause(f"The candidate fell {far}behind, perhaps by chance{{figures}}", LOOK)
        return Cause(
            f"The candidate fell {far}behind in the first {{episodes}}, so measuring stopped."
            " So few can mislead, and they do not say what the true difference is",
            LOOK,
        )
    if margin:
        return Cause(
            f"The evidence does not rule out a loss of {margin:g} in {{metric}}{{figures}}",
            "Add tasks, or allow a wider margin",
        )
    if verdict.families_differing == 0:
        return Cause(
            "Both versions scored alike on every task that ran{figures}",
            "Check that the evaluation reads what was changed, and that a task can show it",
        )
    if not verdict.episodes_used:
        return Cause("The edit showed no gain, as far as it was explored", ANOTHER)
    if rough:
        return Cause(
            "The first {episodes} showed too little promise to pay for more",
            "That does not rule out a small gain"
            + ", which a lower `target_gain` would look for" * unit.is_reward,
        )
    if _too_few_differ(verdict):
        where = count(verdict.families_differing or 0, "family", "families")
        return Cause(
            f"The gain lies in only {where} of tasks, too few to rule out chance{{figures}}",
            "Add tasks from more families",
        )
    if hint <= 0:
        return Cause("The candidate did no better than the baseline{figures}", ANOTHER)
    return CAUSES["no_evidence_of_gain"]


def _is_surely_worse(verdict: Verdict) -> bool:
    """A rule that stops when it likes has shown harm only by its upper bound."""
    return verdict.method != "sequential" or (verdict.upper_bound or 0) < 0


def _too_few_differ(verdict: Verdict) -> bool:
    """Every family that differs gained, and the fixed test still could not reach alpha."""
    differing = verdict.families_differing
    return verdict.method == "fixed" and differing is not None and verdict.p_value == 2**-differing


def _why_it_passed(verdict: Verdict, kind: Kind, margin: float) -> str:
    unit, gain, least = Unit.of(verdict), figures.estimate(verdict), verdict.lower_bound or 0
    pairs = count(verdict.pairs, "pair")
    if least < 0 or (verdict.improvement or 0) <= 0:
        allowed = f"the margin of {margin:g}" if margin else "the margin"
        loss = f"at most {unit.size(least)}" if least < 0 else "nothing"
        if margin or (verdict.improvement or 0) <= 0:
            return f"The candidate loses {loss} in {unit.noun}, which is within {allowed} ({pairs})"
    subject = "On tasks that the search never saw, the change" if kind == "attest" else "The change"
    opening = f"{subject} {unit.verb} {unit.noun}"
    if figures.is_exact(verdict):
        before, after = unit.both(verdict.baseline_mean, verdict.candidate_mean)
        return f"{opening} from {before} to {after}, and the evaluation is deterministic"
    sure = f"at least {unit.size(least)}" if least > 0 else "more than chance explains"
    if gain is None:
        return f"{opening} by {sure} ({pairs})"
    if figures.stopped_at_win(verdict):
        start = unit.value(verdict.baseline_mean, gain)
        sure = (
            "which is more than chance explains"
            if figures.is_bare_win(verdict)
            else f"and by {sure}"
        )
        return f"{opening} from about {start} by about {unit.size(gain)}, {sure} ({pairs})"
    before, after = unit.both(verdict.baseline_mean, verdict.candidate_mean)
    return f"{opening} from {before} to {after}, a gain of {sure} ({pairs})"


def _details(verdict: Verdict, kind: Kind, name: str) -> dict[str, str]:
    unit, rough = Unit.of(verdict), figures.is_rough(verdict)
    tasks = () if kind == "attest" else verdict.tasks
    means = unit.move(verdict.baseline_mean, verdict.candidate_mean)
    baseline, candidate = verdict.crashes
    crashes = f" in {count(candidate, 'episode')}, and the baseline in {baseline or 'none'}"
    guard = verdict.other_means.get(name)
    which = "compare" if kind == "compare" else getattr(verdict, "attempt", None) or "N"
    return {
        "name": text.quoted(name),
        "metric": unit.noun,
        "value": "reward from 0 to 1" if unit.is_reward else f"number for {unit.noun}",
        "tasks": f" (task{'s' * (len(tasks) > 1)} {text.names(tasks)})" if tasks else "",
        "figures": "" if rough else f" ({unit.noun} {means} over {count(verdict.pairs, 'pair')})",
        "candidate": "" if rough else f" of {unit.value(verdict.candidate_mean)}",
        "episodes": count(verdict.episodes_used, "episode"),
        "crashes": crashes if candidate else " too often to be measured",
        "guard": f" (measured: {Unit(name).move(*guard)})" if guard else "",
        "show": f"`crucible show {which}`",
    }
