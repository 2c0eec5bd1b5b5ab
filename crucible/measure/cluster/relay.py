"""What runs on the scheduler, so that a supervisor needs a route to that one address only."""

import asyncio
import contextlib

from distributed import Scheduler
from distributed.comm.core import Comm, connect
from distributed.core import Status


def install(dask_scheduler: Scheduler) -> None:
    def workers() -> dict[str, tuple[str, int]]:
        dask_scheduler.idle_since = None  # It sees no tasks, and may have an `--idle-timeout`.
        return {each.address: (str(each.name), each.nthreads) for each in dask_scheduler.running}

    async def relay(comm: Comm, worker: str) -> Status:
        """Pass messages on until either end hangs up."""
        with contextlib.suppress(OSError):
            if worker in dask_scheduler.workers:
                onward = await connect(worker, **dask_scheduler.connection_args)
                await asyncio.gather(_pass_on(comm, onward), _pass_on(onward, comm))
        comm.abort()
        return Status.dont_reply

    dask_scheduler.handlers |= {"crucible_workers": workers, "crucible_relay": relay}


async def _pass_on(source: Comm, sink: Comm) -> None:
    try:
        while True:
            await sink.write(await source.read())
    finally:
        source.abort()
        sink.abort()
