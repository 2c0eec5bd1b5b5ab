"""Times a whole command, with all of its processes."""

import os
import subprocess
import tempfile
import time
from typing import NamedTuple

from tests.kit import CRUCIBLE, Repo


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def timed(repo: Repo, *arguments: object, program: tuple[str, ...] = (CRUCIBLE,)) -> Timing:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        began = time.perf_counter()
        command = [*program, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=repo.root, env=repo.env, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if process.returncode not in (0, 1):
            raise RuntimeError(f"{command} failed: {err.read()[-2000:]}")
        return Timing(seconds, usage.ru_maxrss / 1024, out.read())


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
