"""Scores outputs with the start commit's grader, in a sandbox that no candidate can reach."""

from typing import Any

from crucible.contract.assay import Runner
from crucible.measure.executor import Episode, Setup
from crucible.measure.results import Result, Wanted, read_result, reply_digest, reported_usage
from crucible.measure.workers.caller import Caller, NotStarted
from crucible.measure.workers.pool import Pool
from crucible.model.episodes import Usage
from crucible.sandbox.cancellation import Cancellation
from crucible.sandbox.processes import ProcessLauncher
from crucible.sandbox.python import is_python

DELAYS = (0.0, 0.0, 0.5, 2.0)
"""Seconds before each try."""
START = "start"


class Grader:
    def __init__(self, setup: Setup, launcher: ProcessLauncher, wanted: Wanted) -> None:
        assert setup.start, "a grader runs from the start commit"
        command = setup.runner.command
        python = command[0] if command and is_python(command[0]) else setup.runner.python
        runner = Runner(entry=setup.grader, python=python, read=setup.runner.read)
        pool = Pool(runner, setup.policy, launcher, "grader", setup.timeout)
        pool.load({START: setup.start})
        self._caller = Caller(pool, setup.timeout)
        self._note = setup.policy.note
        self._wanted = wanted

    def check(self, cancellation: Cancellation) -> None:
        self._caller.check(START, self._note, cancellation)

    def grade(self, episode: Episode, output: Any) -> Result:
        """Of the output itself, only a declared fault, usage and a trajectory are believed."""
        own = output if isinstance(output, dict) else {}
        if own.get("status") == "infra":
            return read_result({key: own.get(key) for key in ("status", "detail", "usage")})
        usages = [reported_usage(own)]
        for delay in DELAYS:
            episode.cancellation.wait(delay)
            result = self._try(episode, output, own.get("trajectory", output))
            usages.append(result.usage)
            if result.status not in ("crash", "infra"):
                break
        else:
            result = Result("infra", note=f"the grader failed {len(DELAYS)} times: {result.note}")
        result.usage = Usage.total(filter(None, usages)) if any(usages) else None
        # A cache often reports a replay as free, so the usage is no part of the reply.
        result.reply = reply_digest({**own, "usage": None} if own else output)
        return result

    def close(self) -> None:
        self._caller.pool.close()

    def _try(self, episode: Episode, output: Any, trajectory: Any) -> Result:
        work = [((episode.task, output), None)]
        try:
            call = self._caller.call(START, lambda: work, lambda: True, episode.cancellation)
        except NotStarted as failure:
            return failure.result
        if not call or not call.values:
            return (call and call.failure) or Result("stopped")
        return read_result(call.values[0], self._wanted, trajectory)
