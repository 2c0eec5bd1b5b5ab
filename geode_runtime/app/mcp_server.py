"""The runtime as an MCP server. Its caller is a model, so it can neither review nor skip checks."""

import threading
from collections.abc import Callable

import anyio.to_thread
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

from geode_runtime import Watch
from geode_runtime.app.service import Service
from geode_runtime.app.settings import configure
from geode_runtime.errors import GeodeError
from geode_runtime.model import Json
from geode_runtime.store import Store


def mcp_server(store: Store, flags: Json) -> MCPServer:
    server = MCPServer("geode", log_level="WARNING")

    async def serve(work: Callable[[Service], Json]) -> Json:
        abandoned = threading.Event()
        service = Service(store, Watch(cancelled=abandoned.is_set))
        try:
            return await anyio.to_thread.run_sync(work, service, abandon_on_cancel=True)
        except GeodeError as error:
            raise ToolError(str(error)) from error
        finally:
            abandoned.set()

    @server.tool()
    async def run(task: str) -> Json:
        """Have an agent do a task. A `held` result has no text until a person approves it."""
        return await serve(lambda service: service.run(configure(flags), task).public())

    @server.tool()
    async def resume(session: str, task: str | None = None) -> Json:
        """Carry on a stopped session, or give a finished one its next task."""
        return await serve(lambda service: service.resume(session, task).public())

    @server.tool()
    async def result(session: str) -> Json:
        """The latest result of a session."""
        return await serve(lambda _: store.load(session).result().public())

    @server.tool()
    async def sessions() -> Json:
        """The 100 latest sessions and their states."""
        return await serve(lambda _: {"sessions": store.sessions()[:100]})

    return server
