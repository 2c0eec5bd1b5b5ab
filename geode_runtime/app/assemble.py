"""From settings to an agent."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from geode_runtime import Agent, Hooks, Judge, LLMJudge, Model, Tool, Watch
from geode_runtime.app import require
from geode_runtime.app.settings import McpServer, Settings, Setup
from geode_runtime.client import connect, is_priced
from geode_runtime.errors import BadKey, GeodeError
from geode_runtime.store import Store
from geode_runtime.tools.files import file_tools


@contextmanager
def assemble(setup: Setup, store: Store, watch: Watch) -> Iterator[Agent]:
    settings = setup.settings
    if not setup.folder.is_dir():
        raise GeodeError(f"The working folder {setup.folder} does not exist.")
    model, judge = _models(settings)
    loaded = {kind: [_hook(name, setup) for name in names] for kind, names in settings.hooks}
    # The agent must not read held answers, nor rewrite what checks it.
    hidden = [store.home, setup.source]
    hidden += [file for hooks in loaded.values() for _, file in hooks]
    with ExitStack() as stack:
        yield Agent(
            model,
            settings.instructions,
            _tools(setup, hidden, stack),
            judge,
            Hooks(**{kind: [hook for hook, _ in hooks] for kind, hooks in loaded.items()}),
            settings.limits,
            watch,
            store,
        )


def _models(settings: Settings) -> tuple[Model, Judge]:
    actor, judge = settings.model, settings.judge_model
    if "max_cost_usd" in settings.limits.model_fields_set:
        for config in actor, judge:
            if not is_priced(config):
                raise GeodeError(
                    f"A cost limit cannot hold: the price of {config.model} is unknown. "
                    "State its `prices`, or limit `max_tokens` instead."
                )
    try:
        model = connect(actor)
        if settings.judgment_engine == "jev":
            from geode_runtime.jev import JevJudge

            return model, JevJudge(judge)
        same = judge.model_dump() == actor.model_dump()
        return model, LLMJudge(model if same else connect(judge))
    except BadKey as error:
        raise GeodeError(str(error)) from error


def _hook(name: str, setup: Setup) -> tuple[Callable[..., Any], Path]:
    """A hook named as `file.py:function` or `package.module:function`, and its file."""
    place, _, function = name.rpartition(":")
    if not place:
        raise GeodeError(f"{setup.source}: the hook {name!r} must read `file.py:function`.")
    try:
        if place.endswith(".py"):
            path = setup.source.parent / Path(place).expanduser()
            spec = importlib.util.spec_from_file_location(f"geode_hooks_{path.stem}", path)
            assert spec and spec.loader
            module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            module = importlib.import_module(place)
        return getattr(module, function), Path(module.__file__ or place)
    except Exception as error:
        raise GeodeError(f"{setup.source}: cannot load the hook {name}: {error}") from error


def _tools(setup: Setup, hidden: list[Path], stack: ExitStack) -> list[Tool]:
    wanted = setup.settings.tools
    tools = file_tools(setup.folder, hidden=hidden) if wanted.files else []
    if wanted.web or (wanted.web is None and importlib.util.find_spec("html2text")):
        require("html2text", "Fetching web pages")
        from geode_runtime.tools.web import web_tool

        tools.append(web_tool([host.lower() for host in wanted.private_hosts]))
    for name, server in setup.settings.mcp.items():
        tools += stack.enter_context(_mcp_tools(name, server, setup.folder))
    names = [tool.name for tool in tools]
    if len(set(names)) < len(names):
        twice = max(names, key=names.count)
        raise GeodeError(f"{setup.source}: two tools are named {twice}. Rename the MCP server.")
    if unknown := [name for name in wanted.personal if name not in names]:
        raise GeodeError(f"{setup.source}: tools.personal: {unknown[0]} is not one of {names}.")
    return [replace(t, personal=True) if t.name in wanted.personal else t for t in tools]


def _mcp_tools(name: str, server: McpServer, folder: Path) -> AbstractContextManager[list[Tool]]:
    require("mcp", "Using an MCP server")
    from mcp import Client, StdioServerParameters
    from mcp.client.oauth import BearerAuth

    from geode_runtime.tools.mcp import mcp_tools

    try:
        env = {variable: os.environ[variable] for variable in server.env}
        auth = BearerAuth(os.environ[server.token_env]) if server.url and server.token_env else None
    except KeyError as error:
        raise GeodeError(f"The MCP server {name} needs the variable {error.args[0]}.") from None
    target = server.url or StdioServerParameters(
        command=server.command[0], args=server.command[1:], env=env, cwd=folder
    )
    client = Client(target, read_timeout_seconds=server.timeout, auth=auth)
    return mcp_tools(name, client, personal=server.personal)
