"""A campaign as every view tells it: where it stands, what it cost, and its diffs."""

import pygit2

from crucible.episodes import Usage
from crucible.report.text import count, gain, money
from crucible.store.history import Attempt, History
from crucible.store.records import Ruling


def standing(history: History) -> str:
    """The campaign's result in a sentence or two."""
    tried, kept = count(len(history.attempts), "attempt"), len(history.keeps)
    if not kept:
        return f"No change was kept in {tried}." if history.attempts else "No attempt has ended."
    opening = f"Kept {kept:,} of {tried}."
    if history.attestation is None:
        return f"{opening} No sealed measurement confirms the gain yet: `crucible attest --sealed`."
    sealed = history.attestation.ruling
    outcome = {
        "ELIGIBLE": f"The sealed tasks confirm the gain, at {gain(sealed.improvement)}.",
        "REJECT": "The sealed tasks did not confirm the result.",
        "INVALID": "The sealed measurement was invalid, so it confirms nothing.",
    }[sealed.verdict]
    later = "" if sealed.candidate == history.head else " Later changes were not part of it."
    return f"{opening} {outcome}{later}"


def total_usage(history: History) -> Usage:
    return Usage.total(ruling.usage for ruling in history.rulings)


def total_episodes(history: History) -> int:
    return sum(ruling.episodes for ruling in history.rulings)


def spent(episodes: int, usage: Usage) -> str:
    cost = "" if usage == Usage() else f", cost {money(usage)}"
    return f"{count(episodes, 'episode')}{cost}"


def anonymous(ruling: Ruling) -> Ruling:
    """The ruling without the ids of its tasks."""
    return ruling.model_copy(update={"tasks": ()})


def diff(history: History, attempt: Attempt) -> str:
    """The attempt's change. A candidate that overwrote a withheld file does not reveal it."""
    proposal, terms = attempt.proposal, history.terms
    if proposal.candidate is None:
        return ""
    withheld = tuple(f"{path}/" for path in terms.withheld)

    def text(patch: pygit2.Patch) -> str:
        path = patch.delta.old_file.path
        if f"{path}/".startswith(withheld):
            return f"diff --git a/{path} b/{path}\n(withheld)\n"
        return patch.data.decode(errors="replace")

    changes = history.repo.diff(proposal.parent, proposal.candidate)
    return "".join(text(patch) for patch in changes if patch)
