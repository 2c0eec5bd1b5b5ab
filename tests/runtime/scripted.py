"""In-process scripted models, and the `geode` command in a scratch folder."""

import json
import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from geode_runtime import Reply, ToolCall
from geode_runtime.cli import main

GEODE = [sys.executable, "-c", "from geode_runtime.cli import main; main(prog_name='geode')"]
MCP_SERVER = [sys.executable, str(Path(__file__).with_name("notes_server.py"))]


class Scripted:
    """Gives its steps in turn and then repeats the last. As a judge it passes everything."""

    def __init__(self, *steps, verdict='{"passed": true}'):
        self.steps, self.verdict = list(steps), verdict
        self.requests, self.cases = [], []

    def complete(self, request):
        if request.schema:
            self.cases.append(json.loads(request.messages[-1].text))
            step = self.verdict
        else:
            step = self.steps[min(len(self.requests), len(self.steps) - 1)]
            self.requests.append(request)
        step = step(request) if callable(step) else step
        if isinstance(step, BaseException):
            raise step
        return Reply(step) if isinstance(step, str) else step


def calling(name, arguments="{}", **fields):
    return Reply(tool_calls=(ToolCall("id", name, arguments),), **fields)


def geode(*arguments, code=0, **options):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
    assert result.exit_code == code, result.output
    return result


def geode_json(*arguments, code=0):
    return json.loads(geode(*arguments, "--json", code=code).stdout)


def on(server):
    return "--model", "scripted", "--base-url", server.url


def configure(text):
    home = Path(os.environ["GEODE_HOME"])
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(text)
    return home


def start(*arguments):
    pipe = subprocess.PIPE
    return subprocess.Popen([*GEODE, *arguments], stdout=pipe, stderr=pipe, text=True)
