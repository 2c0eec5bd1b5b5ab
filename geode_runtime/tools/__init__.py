"""The tools that come with the runtime."""

import inspect
from collections.abc import Callable
from typing import Any, cast

from pydantic import ConfigDict, TypeAdapter, ValidationError

from geode_runtime.errors import ToolError
from geode_runtime.model import Json, Tool
from geode_runtime.strict import problems

PAGE_CHARACTERS = 50_000


def tool(function: Callable[..., str], *, personal: bool = False) -> Tool:
    """Make a tool of a function: its name, docstring and typed parameters describe it."""
    # Given a function, an adapter validates the arguments and calls it.
    adapter: TypeAdapter[str] = TypeAdapter(cast(Any, function), config=ConfigDict(extra="forbid"))

    def run(arguments: Json) -> str:
        try:
            return adapter.validate_python(arguments)
        except ValidationError as error:
            raise ToolError(problems(error)) from None

    description = inspect.getdoc(function) or ""
    return Tool(function.__name__, description, adapter.json_schema(), run, personal)


def page(text: str, offset: int) -> str:
    start = max(offset, 0)
    end = start + PAGE_CHARACTERS
    more = f"\n[{len(text)} characters in all. Go on with offset={end}.]"
    return text[start:end] + (more if end < len(text) else "")
