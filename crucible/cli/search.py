from pathlib import Path

import click

from crucible.campaign.progress import never_scored
from crucible.campaign.project import open_project
from crucible.cli import options
from crucible.cli.live import LiveView
from crucible.measure.options import RunOptions
from crucible.model.errors import CrucibleError, Paused
from crucible.model.text import count
from crucible.report.campaign import total
from crucible.search.supervisor import search
from crucible.store.history import History

ENDINGS = {
    "attempts": "To try more, run `crucible search --attempts N` with a higher N.",
    "budget": "The budget allows no more. To climb on, raise it under [limits] and run again.",
    "producer_done": "The producer has nothing left to propose.",
    "invalid_streak": "Stopped after a streak of INVALID attempts. Mend the cause and run again.",
    "evaluation_broken": "No episode has been scored yet. Mend the cause and run again. "
    "A new commit or a changed contract starts the campaign afresh.",
}


@click.command()
@options.contract
@click.option(
    "--attempts",
    type=click.IntRange(min=1),
    help="Stop when the campaign holds this many.  [default: limits.max_attempts, or the budget]",
)
@options.jobs
@options.cluster
@options.start
@click.option("--require-keep", is_flag=True, help="Exit with 1 if the campaign has no KEEP.")
@options.as_json
def command(
    contract: Path | None,
    attempts: int | None,
    jobs: int | None,
    cluster: str | None,
    start: str | None,
    require_keep: bool,
    as_json: bool,
) -> None:
    """Run the campaign, or carry it on: propose, preflight, evaluate, decide, record."""
    project = open_project(contract)
    one_by_one = project.contract.strategy == "single"
    expected = (attempts or project.contract.limits.max_attempts) if one_by_one else None
    ending = None
    with LiveView("search", as_json, expected) as view:
        try:
            ending = search(project, RunOptions(jobs, cluster, view), attempts, start)
            advice = ENDINGS[ending]
        except Paused as pause:
            if not pause.by_limit:
                raise
            advice = str(pause)
    history = History.find(project.repo, project.contract.name)
    assert history
    all_invalid = {attempt.recorded.verdict for attempt in history.attempts} == {"INVALID"}
    if never_scored(history):
        advice = ENDINGS["evaluation_broken"]
    elif all_invalid and ending != "invalid_streak":
        advice = f"Every attempt is INVALID, and `crucible log` says why. {advice}"
    elif history.attestation:
        advice = "It has been attested: to confirm later changes, start a new campaign with --from."
    tried = count(len(history.attempts), "attempt")
    spent = total(history, project.contract.proposal_price)
    summary = f"{history.name}: {tried}, {len(history.keeps)} kept, {spent}. {advice}"
    if not history.attempts and ending in (None, "budget"):
        raise CrucibleError(f"A limit stopped the search before its first verdict.\n{summary}")
    click.echo(f"\n{summary}", err=as_json)
    if history.pool.working:
        click.echo(
            f"The working head holds {count(len(history.pool.working), 'promising change')} "
            "without proof. `crucible export --unproved` writes that best guess.",
            err=as_json,
        )
    if history.keeps and not history.attestation:
        click.echo("Confirm the gain on unseen tasks with `crucible attest --sealed`.", err=as_json)
    if ending in ("invalid_streak", "evaluation_broken"):
        raise SystemExit(options.EXIT_CODES["INVALID"])
    if require_keep and not history.keeps:
        raise SystemExit(options.EXIT_CODES["REJECT"])
    if all_invalid:
        raise SystemExit(options.EXIT_CODES["INVALID"])
