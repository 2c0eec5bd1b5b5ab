"""Any program as a producer."""

import json
import os
from collections.abc import Sequence

from crucible.confine import paths
from crucible.confine.cell import Cell
from crucible.contract import CommandProducerTable
from crucible.episodes import Usage
from crucible.errors import CrucibleError
from crucible.freeze import SCRIPT_SUFFIXES
from crucible.measure.results import read_usage
from crucible.search.producers import Assignment, ProducerFailed
from crucible.store.history import History


class CommandProducer:
    def __init__(self, table: CommandProducerTable) -> None:
        self._table = table
        self._argv = list(table.command)

    def prepare(self, cell: Cell) -> Sequence[str]:
        assert cell.folder.snapshot
        files, (program, *arguments) = cell.folder.snapshot.files, self._table.command
        self._argv[0] = cell.role.program(program, files)
        for script in arguments[:1]:
            is_script = script.endswith(SCRIPT_SUFFIXES) and script.split() == [script]
            if is_script and not (cell.folder.path / script).exists():
                raise CrucibleError(
                    f"`producer.command`: {script} is not in the start commit. "
                    "Commit it, or add it to `include` under [producer]."
                )
        cell.allow(paths.of_command(self._argv))
        return ()

    def source(self, history: History) -> str:
        program, *arguments = map(os.path.basename, self._table.command)
        return " ".join(
            [program, *(each for each in arguments[:1] if each.endswith(SCRIPT_SUFFIXES))]
        )

    def propose(self, cell: Cell, assignment: Assignment) -> None:
        request, tab = cell.home / "request.json", assignment.tab
        request.write_text(assignment.request.model_dump_json(indent=1))
        variables = {
            "CRUCIBLE_REQUEST": str(request),
            "GIT_CEILING_DIRECTORIES": str(cell.folder.path.parent),
        }
        process = cell.start(self._argv, assignment.request.prompt(), variables)
        left = tab.seconds_left()
        ending = process.wait(min(self._table.timeout, max(left or self._table.timeout, 0.01)))
        tab.spend(_reported_usage(ending.stdout))
        if ending.timed_out and (pause := tab.stop(episodes=False)):
            raise pause
        if ending.code or ending.cut:
            raise ProducerFailed(cell.role.note(f"the producer {ending.describe()}"))


def _reported_usage(output: str) -> Usage:
    """The usage on the last line of output, where Claude Code and Codex also put theirs."""
    try:
        report = json.loads(output.rstrip().rpartition("\n")[2])
        return read_usage({"cost_usd": report.get("total_cost_usd"), **(report.get("usage") or {})})
    except (ValueError, TypeError, AttributeError, RecursionError):
        return Usage()
