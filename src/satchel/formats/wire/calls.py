"""Tools, calls and results in no API's form. A `Wire` turns them into JSON and back."""

from dataclasses import dataclass

from satchel.text import jsonio
from satchel.text.jsonio import Json


@dataclass(frozen=True)
class ToolDefinition:
    """What a model is told of a tool. `schema` is the JSON Schema of its arguments."""

    name: str
    description: str
    schema: Json

    def as_json(self, schema_key: str = "parameters") -> Json:
        return {"name": self.name, "description": self.description, schema_key: self.schema}


@dataclass(frozen=True, eq=False)
class Call:
    id: str
    name: str
    arguments: Json | None  # None if the model's were not a JSON object


@dataclass(frozen=True)
class Result:
    text: str
    failed: bool = False


@dataclass(frozen=True)
class Reply:
    """A streamed reply, put together."""

    messages: list[Json]  # for the history, with thinking and vendors' fields as they came
    calls: list[Call]
    cut_short: bool  # a limit or a filter ended it


def arguments_in(text: str | bytes) -> Json | None:
    """A call's arguments; None if the text is not a JSON object."""
    try:
        value = jsonio.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def function_call(call_id: str, function: Json) -> Call:
    """Reads a call in OpenAI's form, and replaces broken arguments in `function` with `{}`."""
    arguments = arguments_in(function.get("arguments") or "{}")
    if not arguments:
        function["arguments"] = "{}"  # some servers refuse a history that holds broken JSON
    return Call(call_id, function["name"], arguments)
