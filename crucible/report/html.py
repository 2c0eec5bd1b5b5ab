"""A campaign or a comparison as one HTML file that loads nothing and runs no script."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup, escape

from crucible.model.episodes import Row
from crucible.model.errors import CrucibleError
from crucible.model.text import count, excerpt, one_line
from crucible.report import figures, parts, summary, text
from crucible.report.breakdown import by_family
from crucible.report.campaign import Campaign
from crucible.report.caveats import caveats, conditions
from crucible.report.climb import Axis, Climb
from crucible.report.detail import shared_proof
from crucible.report.failures import TaskResult, task_results
from crucible.report.sentence import cause_of
from crucible.report.transcripts import Run, Transcripts
from crucible.report.units import Unit
from crucible.store.comparisons import Comparison

MOST_TRANSCRIPTS, MOST_PARTS, LONGEST_LINE = 6, 200, 100_000
SIZES = {"open": 8, "tasks": 2000, "change": 5000, "attempt": 120, "transcript": 150, "group": 50}
"""How many rows stand open, how many are listed at all, and the lines of each kind of text."""
_KINDS = {"+": "add", "-": "cut", " ": "same"}


class DiffLine(NamedTuple):
    kind: str
    text: str


def page(campaign: Campaign, *, transcripts: bool = True) -> str:
    """Of the sealed pack it reads only the verdict and the number of tasks."""
    history = campaign.history
    now = task_results(history, campaign.winner)
    moved = campaign.winner != history.terms.start
    failing = {task: result for task, result in now.items() if result.failed}
    return _render(
        "campaign.html",
        told=summary.of_campaign(campaign),
        campaign=campaign,
        history=history,
        unit=campaign.unit,
        families=history.train.families,
        climb=Climb(campaign),
        now=now,
        before=task_results(history, history.terms.start) if moved else {},
        failing=failing,
        codes=Counter(code for result in failing.values() for code in result.codes).most_common(12),
        transcripts=_transcripts(campaign, failing) if transcripts else [],
        **_parts(campaign),
    )


def comparison_page(comparison: Comparison) -> str:
    recorded, families = comparison.recorded, comparison.train.families
    rows = [] if figures.is_rough(recorded) else comparison.rows()
    return _render(
        "comparison.html",
        told=summary.of_comparison(comparison),
        comparison=comparison,
        unit=Unit.of(recorded),
        families=families,
        results=by_family(rows, families, comparison.terms.metric),
    )


def _parts(campaign: Campaign) -> dict[str, Any]:
    pool = campaign.history.pool
    found = parts.part_results(pool, pool.parts)
    found.sort(key=lambda part: -(part.estimate or 0))
    chosen = [part for part in found if part.status in ("kept", "working")]
    unchosen = [part for part in found if part.status not in ("kept", "working")]
    rest = [part for part in unchosen if part.dropped_for != "duplicate"]
    groups = {
        "Kept": [part for part in chosen if part.status == "kept"],
        "Promising, but not proved": [part for part in chosen if part.status == "working"],
        "Seemed to hurt": [part for part in reversed(rest) if part.hurt],
        "No clear effect": [part for part in rest if not part.hurt],
        "Repeats of other parts": [part for part in unchosen if part.dropped_for == "duplicate"],
    }
    # A part that wrecks the agent would squeeze all others into a dot, so it runs off the edge.
    ends = sorted(abs(part.estimate or 0) + (part.deviation or 0) for part in found)
    reach = (min(ends[-1], 3 * ends[len(ends) * 3 // 4]) or ends[-1] or 1) if ends else 1
    return {
        "groups": {title: group for title, group in groups.items() if group},
        "effects": Axis(-reach, reach),
        "most_parts": MOST_PARTS,
    }


def _transcripts(campaign: Campaign, failing: Mapping[str, TaskResult]) -> list[tuple[Run, str]]:
    """The worst task of each kind of failure, and then the next worst."""
    rows = [result.example for result in failing.values() if result.example]
    kinds: dict[str | None, Row] = {}
    for row in rows:
        kinds.setdefault(row.failure, row)
    chosen = {row.task: Run(row, "") for row in [*kinds.values(), *rows]}
    history, runs = campaign.history, list(chosen.values())[:MOST_TRANSCRIPTS]
    try:
        return Transcripts(history.repo, history.terms, runs).texts()
    except CrucibleError:  # There are none, or they or their assay are on another machine.
        return []


def _diff_lines(diff: str, most: int) -> Sequence[DiffLine]:
    """Git's headers are reduced to each file's name."""
    found, in_header = [], False
    for line in excerpt(diff, most, LONGEST_LINE):
        if line.startswith("diff --git "):
            found.append(DiffLine("file", line.rpartition(" b/")[2] or line))
            in_header = True
        elif line.startswith("@@"):
            found += [] if in_header else [DiffLine("gap", "⋯")]
            in_header = False
        elif not in_header:
            found.append(DiffLine(_KINDS.get(line[:1], "gap"), line))
        elif not line.startswith(("index ", "--- ", "+++ ")):
            found.append(DiffLine("gap", line))
    return found


def _prose(sentence: str) -> Markup:
    """Our own sentences, in which backticks mark code."""
    pieces = enumerate(sentence.split("`"))
    return Markup().join(
        Markup("<code>%s</code>") % piece if n % 2 else escape(piece) for n, piece in pieces
    )


def _render(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crucible.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(text=text, figures=figures, parts=parts, sizes=SIZES)
    environment.globals.update(cause_of=cause_of, caveats=caveats, conditions=conditions)
    environment.globals.update(count=count, excerpt=excerpt, diff_lines=_diff_lines)
    environment.globals.update(shared_proof=shared_proof)
    environment.filters.update(prose=_prose, line=one_line, number="{:,.0f}".format)
    return environment.get_template(template).render(values)
