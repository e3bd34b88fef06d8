"""A tool that can be run, and the schemas of its arguments."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from anyio import to_thread
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from satchel.base.errors import SatchelError
from satchel.formats.wire import Result, ToolDefinition
from satchel.text.clip import encodable, one_line
from satchel.text.jsonio import Json

Function = Callable[..., Awaitable[Result]]
TEXT: Json = {"type": "string"}


@dataclass(frozen=True)
class Tool(ToolDefinition):
    function: Function  # if it is cancelled, it may return what it has so far
    read_only: bool = False  # it promises to change nothing
    parallel: bool = False  # the agent runs neighbouring calls of such tools side by side

    async def run(self, arguments: Json) -> Result:
        """The call's result. If there is none, `SatchelError` has a line for the model."""
        try:
            return await self.function(**checked(self.schema, arguments))
        except (OSError, ValueError) as error:  # the latter for a name that no file can have
            raise SatchelError(str(error)) from None


def in_thread(function: Callable[..., str], *first: object) -> Function:
    """A tool's function, from one that blocks. `first` goes before the model's arguments."""

    async def run(**arguments: object) -> Result:
        return Result(encodable(await to_thread.run_sync(partial(function, *first, **arguments))))

    return run


def schema_of(*required: str, **properties: Json) -> Json:
    """The JSON Schema of a tool that takes these arguments and no others."""
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return schema | ({"required": list(required)} if required else {})


def whole_number(least: int, most: int) -> Json:
    return {"type": "integer", "minimum": least, "maximum": most}


def checked(schema: Json, arguments: Json) -> Json:
    """The arguments, if they fit. Models write null for one that they leave out, and 5.0 for 5."""
    given = {name: value for name, value in arguments.items() if value is not None}
    error = best_match(Draft202012Validator(schema).iter_errors(given))
    if error:
        where = "".join(f"{part}: " for part in error.path)
        raise SatchelError(one_line(where + error.message, 300))
    return {
        name: int(value) if schema["properties"][name].get("type") == "integer" else value
        for name, value in given.items()
    }


def one_of(*choices: str) -> Json:
    return TEXT | {"enum": list(choices)}
