"""The tools that come with the runtime."""

import inspect
from collections.abc import Callable

from pydantic import ConfigDict, TypeAdapter, ValidationError

from geode_runtime.errors import ToolError
from geode_runtime.model import Json, Tool


def tool(function: Callable[..., str], *, personal: bool = False) -> Tool:
    """Make a tool of a function: its name, docstring and typed parameters describe it."""
    adapter: TypeAdapter[str] = TypeAdapter(function, config=ConfigDict(extra="forbid"))

    def run(arguments: Json) -> str:
        try:
            return adapter.validate_python(arguments)
        except ValidationError as error:
            raise ToolError(problems(error)) from None

    description = inspect.getdoc(function) or ""
    return Tool(function.__name__, description, adapter.json_schema(), run, personal)


def problems(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in error.errors()
    )
