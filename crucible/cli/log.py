"""crucible log"""

from pathlib import Path

import click

from crucible.cli import options
from crucible.project import open_history
from crucible.report import campaign, terminal, text
from crucible.store.records import Ruling, TrainRuling

HEADER = ("Attempt", "Verdict", "Baseline", "Candidate", "Gain", "Bounds", "Episodes", "Reasons")


@click.command()
@options.contract
@options.name
@options.as_json
def command(contract: Path | None, name: str | None, as_json: bool) -> None:
    """List a campaign's attempts.

    With --json, each attempt is one line. `crucible show sealed --json` gives the attestation.
    """
    history = open_history(contract, name)
    if as_json:
        for attempt in history.attempts:
            options.echo_json(attempt.ruling)
        return
    title = f"{history.name}: {history.terms.start[:10]} → {history.head[:10]}"
    labels = text.labels(history.terms.labels)
    lines = [f"{title} ({labels})" if labels else title, ""]
    if history.rulings:
        lines += [*terminal.table(HEADER, [_cells(ruling) for ruling in history.rulings]), ""]
    if history.pending:
        lines.append(f"Attempt {len(history.attempts) + 1} has no verdict yet: `crucible search`.")
    spent = campaign.total(history)
    click.echo("\n".join([*lines, campaign.standing(history), f"Spent {spent}."]))


def _cells(ruling: Ruling) -> tuple[str, ...]:
    return (
        str(ruling.attempt) if isinstance(ruling, TrainRuling) else "sealed",
        terminal.badge(ruling.verdict),
        text.mean(ruling.baseline_mean),
        text.mean(ruling.candidate_mean),
        text.gain_of(ruling),
        text.bounds(ruling),
        f"{ruling.episodes:,}",
        text.one_line(", ".join(ruling.reasons)),
    )
