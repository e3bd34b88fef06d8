"""A tool, a call of it, and its result."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from satchel.errors import SatchelError
from satchel.mcp.toolbox import checked
from satchel.wire.calls import Call, Result, ToolDefinition


@dataclass(frozen=True)
class Tool(ToolDefinition):
    """A function that is cancelled may return what it has so far."""

    function: Callable[..., Awaitable[Result]]
    parallel: bool = False  # neighbouring calls of such tools run side by side


async def answer(call: Call, tools: list[Tool]) -> Result:
    """A mistake of the model's is a result like any other, so that it can try again."""
    try:
        tool = next((tool for tool in tools if tool.name == call.name), None)
        if tool is None:
            names = ", ".join(tool.name for tool in tools)
            raise SatchelError(f"there is no tool {call.name!r}; you have {names}")
        if call.arguments is None:
            raise SatchelError("the arguments are not a JSON object")
        return await tool.function(**checked(tool.schema, call.arguments))
    except (SatchelError, OSError, ValueError) as error:
        return Result(f"Error: {error}", failed=True)
