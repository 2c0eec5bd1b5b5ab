"""A real MCP server for the tests. With a port it speaks HTTP, else standard input and output."""

import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("notes", log_level="ERROR")


@server.tool(name="look.up")
def look_up(topic: str) -> str:
    """Find the note on a topic."""
    if topic != "tea":
        raise ToolError("no such note")
    return "Steep for 3 minutes."


@server.tool()
def variables() -> str:
    """The test's variables that reached the server."""
    return " ".join(sorted(name for name in os.environ if name.startswith("NOTES_")))


@server.tool()
def crash() -> str:
    """End the server."""
    os._exit(1)


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
    else:
        server.run()
