"""The commands that start, carry on and review sessions."""

import json
import sys
from typing import Any

import click

from geode_runtime.app.settings import configure
from geode_runtime.cli import shared


@click.command()
@click.argument("task")
@shared.settings_flags
@shared.as_json
def run(task: str, as_json: bool, **flags: Any) -> None:
    """Do one task in the current folder. A TASK of - is read from standard input."""
    setup = configure(flags)
    text = sys.stdin.read() if task == "-" else task
    shared.perform(lambda service: service.run(setup, text), as_json)


@click.command()
@click.argument("session")
@click.argument("task", required=False)
@shared.settings_flags
@shared.as_json
def resume(session: str, task: str | None, as_json: bool, **flags: Any) -> None:
    """Carry on a stopped or killed session, or give a finished one its next TASK."""
    shared.perform(lambda service: service.resume(session, task, flags=flags), as_json)


@click.command()
@shared.as_json
def sessions(as_json: bool) -> None:
    """List the sessions, newest first."""
    shared.show_rows(shared.open_store().sessions(), as_json, "No sessions yet.")


@click.command()
@click.argument("session")
@shared.as_json
def result(session: str, as_json: bool) -> None:
    """Print the latest result of a session."""
    shared.finish(shared.open_store().load(session).result(), as_json)


@click.command()
@click.argument("session")
@click.option("--approve", is_flag=True, help="Release the answer.")
@click.option("--reject", is_flag=True, help="Discard the answer.")
@click.option("--revise", metavar="TEXT", help="Send the answer back with an instruction.")
@shared.as_json
def review(session: str, approve: bool, reject: bool, revise: str | None, as_json: bool) -> None:
    """Show a held answer, or decide on it."""
    if approve + reject + (revise is not None) > 1:
        raise click.UsageError("Choose one of --approve, --reject and --revise.")
    if revise is not None:
        shared.perform(lambda service: service.revise(session, revise), as_json)
    if approve or reject:
        shared.perform(lambda service: service.settle(session, approve=approve), as_json)
    held = shared.open_store().load(session)
    held.require_held()
    turn = held.turn
    assert turn.verdict is not None
    case = {
        "session": held.id,
        "task": turn.task,
        "decision": turn.decision,
        "miss_codes": turn.verdict.miss_codes,
        "reflection": turn.verdict.reflection,
        "error": turn.error,
        "pending_text": held.pending_text,
    }
    if as_json:
        click.echo(json.dumps(case))
        return
    why = [
        ", ".join([f"{turn.decision}", *turn.verdict.miss_codes]),
        turn.verdict.reflection,
        turn.error,
    ]
    reasons = "\n".join(dict.fromkeys(filter(None, why)))
    click.echo(shared.printable(f"Task: {turn.task}\nHeld: {reasons}\n\n{held.pending_text}\n"))
    click.echo(f'geode review {held.id} --approve | --reject | --revise "..."', err=True)
