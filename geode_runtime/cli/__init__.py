"""The `geode` command."""

import logging
from typing import Any

import click

from geode_runtime.cli import servers, sessions, shared
from geode_runtime.errors import GeodeError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GeodeError as error:
            click.echo(f"Error: {shared.printable(str(error))}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:  # Click's own exit code for this would read as "held".
            ctx.exit(3)


@click.group(
    cls=_Commands,
    commands=[
        sessions.run,
        sessions.resume,
        sessions.sessions,
        sessions.result,
        sessions.review,
        servers.schedule,
        servers.serve,
        servers.mcp,
    ],
    epilog="Exit codes: 0 completed, 1 held, 2 wrong usage, 3 stopped.",
)
@click.version_option(package_name="crucible-kernel")
def main() -> None:
    """An agent whose answers are verified before you get them."""
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("geode_runtime").setLevel(logging.INFO)
