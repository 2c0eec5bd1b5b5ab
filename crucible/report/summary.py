"""The first screen, for someone who has never heard of Crucible."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

from crucible.model.text import count
from crucible.report import figures, text, tiles
from crucible.report.campaign import Campaign
from crucible.report.caveats import caveats, risks
from crucible.report.comparisons import sides
from crucible.report.sentence import cause_of
from crucible.report.tiles import Tile
from crucible.report.units import Unit
from crucible.store.comparisons import Comparison
from crucible.store.records import TrainVerdict, VerdictRecord

Tone = Literal["good", "fair", "none", "bad"]


@dataclass(frozen=True)
class Summary:
    tone: Tone
    status: str
    headline: str
    story: str
    score: Tile
    certainty: Tile
    cost: Tile
    unproved: Sequence[str]
    pause: str | None = None

    @property
    def tiles(self) -> tuple[Tile, Tile, Tile]:
        return self.score, self.certainty, self.cost


def of_campaign(campaign: Campaign) -> Summary:
    history, unit = campaign.history, campaign.unit
    sealed = campaign.sealed(campaign.winner)
    wins = [win.recorded for win in campaign.wins(campaign.winner)]
    alpha = history.terms.promotion.alpha
    train, unseen = _settings(campaign)
    tone: Tone
    if sealed and sealed.verdict != "INVALID":
        score, certainty = tiles.score(unit, [sealed], unseen), tiles.certainty([sealed], alpha)
    else:
        score, certainty = tiles.score(unit, wins, train), tiles.certainty(wins, alpha)
    if sealed and sealed.verdict == "ELIGIBLE":
        tone, status, headline = "good", f"Confirmed {unseen}", tiles.claim(unit, [sealed])
    elif sealed and sealed.verdict == "REJECT":
        tone, status = "bad", "Not confirmed"
        headline = f"The change did not pass its test {unseen}"
    elif wins:
        tone, status, headline = "fair", f"Proved {train} only", tiles.claim(unit, wins)
    else:
        tone, status = "none", "Paused" if campaign.pause() else "Nothing to ship"
        headline = "No change is proved to help" if history.attempts else "There is no result yet"
    spend = campaign.spend
    return Summary(
        tone=tone,
        status=status,
        headline=headline,
        story=_story(campaign),
        score=score,
        certainty=certainty,
        cost=tiles.cost(spend.episodes, spend.usage),
        unproved=_unproved(campaign, wins, sealed),
        pause=campaign.pause(),
    )


def of_comparison(comparison: Comparison) -> Summary:
    recorded, question = comparison.recorded, comparison.question
    unit, cause = Unit.of(recorded), cause_of(recorded, "compare", question.margin)
    ran = " Crucible ran both on the same tasks." * bool(recorded.episodes_used)
    tones: dict[str, Tone] = {"KEEP": "good", "REJECT": "none", "INVALID": "bad"}
    unproved = _limits([recorded], recorded, comparison.train.families)
    if question.evaluator_changes:
        unproved.insert(0, evaluator_warning(comparison))
    return Summary(
        tone=tones[recorded.verdict],
        status=recorded.verdict,
        headline=cause.what,
        story=f"{question_of(comparison)}{ran} {cause.advice}.",
        score=tiles.score(unit, [recorded], "on these tasks"),
        certainty=tiles.certainty([recorded], comparison.terms.promotion.alpha),
        cost=tiles.cost(recorded.episodes, recorded.usage),
        unproved=[*unproved, "The result is about these tasks, and may not carry over to others."],
    )


def question_of(comparison: Comparison) -> str:
    question, (base, head) = comparison.question, map(text.quoted, sides(comparison))
    asked = f"Is {head} better than {base}?"
    if question.margin:
        asked = f"Does {head} lose less than {question.margin:g} against {base}?"
    if question.rivals:
        asked += f" It was one of {question.candidates} candidates, and the test allows for that."
    return asked


def evaluator_warning(comparison: Comparison) -> str:
    return (
        "These files outside the surface changed too, and may have changed the measurement"
        f" itself: {text.names(comparison.question.evaluator_changes, 20)}."
    )


def _settings(campaign: Campaign) -> tuple[str, str]:
    """Where the search measured, and where a sealed test does."""
    if len(campaign.history.train.tasks) == 1:
        return "in the search's own runs", "in a separate test"
    return "on the train tasks", "on unseen tasks"


def _story(campaign: Campaign) -> str:
    history, kept = campaign.history, len(campaign.kept(campaign.winner))
    tasks = len(history.train.tasks)
    where = f" on {tasks:,} tasks (the train tasks)" * (tasks > 1)
    repeats = sum("duplicate_candidate" in each.recorded.reasons for each in history.attempts)
    story = (
        f"Crucible tried {count(len(history.proposals) - repeats, 'edit')} to this project{where},"
        " and kept only a change that it could show to help as a whole."
    )
    if repeats:
        story += f" It skipped {count(repeats, 'proposal')} that repeated an earlier one."
    if not kept:
        return story
    story += f" The change is made of {count(kept, 'edit')}."
    if history.attestation and campaign.sealed(campaign.winner):
        unseen = count(len(history.attestation.pack.tasks), "sealed task")
        story += f" It was then tested once on {unseen}, which the search never saw."
        if tasks > 1:
            story += " Other tasks give other scores, so compare gains and not levels."
    return story


def _unproved(
    campaign: Campaign, wins: Sequence[TrainVerdict], sealed: VerdictRecord | None
) -> list[str]:
    history, found = campaign.history, []
    if sealed and sealed.verdict != "ELIGIBLE":
        found.append(f"The sealed test confirms nothing. {cause_of(sealed, 'attest').what}.")
    elif wins and not sealed:
        how = "" if history.attestation else " `crucible attest --sealed` tests that, once."
        found.append(f"The gain may not hold {_settings(campaign)[1]}.{how}")
    if history.attestation and not sealed:
        earlier = history.attestation.recorded.verdict
        found.append(f"An earlier version of the change failed its sealed test ({earlier}).")
    if later := campaign.kept(history.head) - campaign.kept(campaign.winner):
        found.append(
            f"What was kept afterwards ({text.attempts(later)}) was not in the sealed test, and is"
            " not part of this change or of these figures."
        )
    if campaign.has_guess:
        guesses = count(len(history.pool.working), "promising part")
        found.append(f"The search's best guess holds {guesses} without proof, which will not ship.")
    if any(len(win.kept_with) > 1 for win in wins):
        found.append("Edits were proved together, so any single one of them may not help.")
    if not wins and history.attempts:
        found.append("An edit that was not kept may still help by too little to show.")
    evidence: Sequence[VerdictRecord] = [sealed] if sealed else wins
    if latest := evidence or history.verdicts[-1:]:
        found += _limits(evidence, latest[-1], history.train.families)
    elif history.terms.labels:
        found.append(f"Any result holds only for {text.quoted(text.labels(history.terms.labels))}.")
    if wins:
        measured = ", ".join([campaign.unit.noun, *map(text.quoted, history.terms.metric.guards)])
        found.append(f"Only {measured} and the evaluation's checks were judged, on these tasks.")
    return found


def _limits(
    evidence: Sequence[VerdictRecord], latest: VerdictRecord, public: Container[str]
) -> list[str]:
    found = [line for each in [*evidence, latest] for line in risks(each)]
    found += [line for each in evidence for line in caveats(each, public)]
    unit = Unit.of(latest)
    noisy = any(each.lower_bound is not None and not figures.is_exact(each) for each in evidence)
    if noisy and not unit.is_reward:
        found.append(f"The bound on {unit.noun} gives rare, extreme results a limited weight.")
    return list(dict.fromkeys(found))
