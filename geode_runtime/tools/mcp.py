"""The tools of an MCP server, through the official SDK."""

import json
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client, types

from geode_runtime.errors import GeodeError, ToolError
from geode_runtime.model import Json, Tool

MAX_TOOLS = 1000
MAX_NAME_LENGTH = 64


@contextmanager
def mcp_tools(name: str, client: Client, *, personal: bool = False) -> Iterator[list[Tool]]:
    """Open the client for the length of the block. Its tools are named `<name>_<tool>`."""
    # Closed without the block's exception, which the SDK would wrap in exception groups.
    stack = ExitStack()
    try:
        portal = stack.enter_context(start_blocking_portal())
        try:
            stack.enter_context(portal.wrap_async_context_manager(client))
            listed = portal.call(_list, client)
        except Exception as error:
            raise GeodeError(f"Cannot use the MCP server {name}: {_cause(error)}") from error
        yield [
            Tool(
                _model_name(f"{name}_{entry.name}"),
                entry.description or "",
                entry.input_schema,
                partial(_call, portal, client, entry.name),
                personal,
            )
            for entry in listed
        ]
    finally:
        try:
            stack.close()
        except Exception as error:  # A server that has died must not cost the run its result.
            logging.getLogger(__name__).warning("MCP server %s: %s", name, _cause(error))


async def _list(client: Client) -> list[types.Tool]:
    listed: list[types.Tool] = []
    cursor = None
    while len(listed) <= MAX_TOOLS:
        result = await client.list_tools(cursor=cursor)
        listed += result.tools
        if not (result.tools and (cursor := result.next_cursor)):
            return listed
    raise ValueError(f"it lists more than {MAX_TOOLS} tools")


def _call(portal: BlockingPortal, client: Client, name: str, arguments: Json) -> str:
    result = portal.call(client.call_tool, name, arguments)
    text = "\n".join(_text(block) for block in result.content)
    if not text and result.structured_content is not None:
        text = json.dumps(result.structured_content, ensure_ascii=False)
    if result.is_error:
        raise ToolError(text)
    return text


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return f"[{block.type} content left out]"


def _model_name(name: str) -> str:
    """Model APIs allow fewer names than MCP does. A checksum keeps the changed ones apart."""
    allowed = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if allowed == name and len(name) <= MAX_NAME_LENGTH:
        return name
    return f"{allowed[: MAX_NAME_LENGTH - 9]}_{zlib.crc32(name.encode()):08x}"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
