"""The commands that keep schedules and serve other programs."""

import logging
import signal
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from geode_runtime import Watch
from geode_runtime.app import require
from geode_runtime.app.assemble import assemble
from geode_runtime.app.ipc import IpcServer
from geode_runtime.app.service import Service, require_text
from geode_runtime.app.settings import configure
from geode_runtime.cli import shared
from geode_runtime.errors import GeodeError

_log = logging.getLogger(__name__)


@click.group()
def schedule() -> None:
    """Keep recurring tasks, which `geode serve` runs."""
    require("apscheduler", "Scheduling")


@schedule.command("add")
@click.argument("task")
@click.option("--every", metavar="INTERVAL", help="Such as 30m, 12h or 1d.")
@click.option("--cron", metavar="LINE", help='Such as "0 9 * * 1-5".')
@click.option("--timezone", help="Such as Europe/Berlin.  [default: local]")
@shared.settings_flags
@shared.as_json
def add_schedule(
    task: str,
    every: str | None,
    cron: str | None,
    timezone: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Run TASK again and again in the current folder, with today's settings."""
    from geode_runtime.app.schedule import Schedule, add

    if (every is None) == (cron is None):
        raise click.UsageError("Give either --every or --cron.")
    require_text(task)
    store, setup = shared.open_store(), configure(flags)
    entry = Schedule(task=task, every=every, cron=cron, timezone=timezone, setup=setup)
    with assemble(setup, store, Watch()):  # A bad hook shows now, not in the night.
        add(store, entry)
    shared.show_rows([entry.summary()], as_json, "")


@schedule.command("list")
@shared.as_json
def list_schedules(as_json: bool) -> None:
    """List the schedules."""
    from geode_runtime.app.schedule import stored

    rows = [entry.summary() for entry in stored(shared.open_store())]
    shared.show_rows(rows, as_json, "No schedules yet.")


@schedule.command("remove")
@click.argument("schedule_id", metavar="ID")
def remove_schedule(schedule_id: str) -> None:
    """Remove a schedule."""
    from geode_runtime.app.schedule import remove

    remove(shared.open_store(), schedule_id)


@click.command()
@click.option("--socket", type=click.Path(path_type=Path), help="[default: $GEODE_HOME/geode.sock]")
@shared.settings_flags
def serve(socket: Path | None, **flags: Any) -> None:
    """Run the schedules, and take calls on a Unix socket that only you can open."""
    require("apscheduler", "geode serve")
    from geode_runtime.app.schedule import Scheduler

    if any(value is not None for value in flags.values()):
        configure(flags)
    store, stopping = shared.open_store(), threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda *_: stopping.set())
    service = Service(store, Watch(cancelled=stopping.is_set))
    path = socket or store.home / "geode.sock"
    with (
        store.locked("geode-serve"),
        IpcServer(path, service, flags) as server,
        closing(Scheduler(service)) as scheduler,
    ):
        _log.info("Listening on %s", path)
        while not stopping.is_set():
            try:
                scheduler.refresh()
            except GeodeError as error:
                _log.error("%s", error)
            server.handle_request()
        _log.info("Stopping. Unfinished sessions can be resumed.")
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_DFL)  # A second signal does not wait.


@click.command()
@shared.settings_flags
def mcp(**flags: Any) -> None:
    """Serve the runtime over MCP on standard input and output."""
    require("mcp", "geode mcp")
    from geode_runtime.app.mcp_server import mcp_server

    configure(flags)
    mcp_server(shared.open_store(), flags).run()
