"""Tool search for a caller's own loop, with `defer_loading` where the API has it."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from satchel.base.errors import SatchelError
from satchel.catalog.tools import Found, IndexedTool, ToolIndex, render
from satchel.doors.library.apis import Api, plain, wire_of
from satchel.formats.wire import ToolDefinition, deferred
from satchel.text import jsonio
from satchel.text.clip import one_line
from satchel.text.jsonio import Json


class ToolSearch:
    """Takes definitions as MCP, Anthropic or OpenAI write them, and gives them in `api`'s form.

    The tools named in `always` are loaded from the start. A search gives at most `limit`.
    """

    name = "satchel_search_tools"
    """What the search tool is called on the Messages API."""

    def __init__(
        self, definitions: Iterable[Any], *, api: Api, always: Iterable[str] = (), limit: int = 5
    ) -> None:
        self._wire = wire_of(api)
        listed = plain(definitions)
        if not isinstance(listed, list):
            raise SatchelError("the definitions must be a list")
        if not isinstance(limit, int) or limit < 1:
            raise SatchelError(f"limit must be a whole number from 1 up, not {limit!r}")
        tools = ToolIndex(listed).tools
        names = Counter([self.name, *(tool.name for tool in tools)])
        if repeated := [name for name, count in names.items() if count > 1]:
            raise SatchelError(f"more than one tool is named {repeated[0]!r}")
        kept = {always} if isinstance(always, str) else set(always)
        if unknown := kept - names.keys():
            raise SatchelError(f"`always` names {unknown.pop()!r}, which is not among the tools")
        self._limit = limit
        self._always = [tool for tool in tools if tool.name in kept]
        self._index = ToolIndex(tool.definition for tool in tools if tool.name not in kept)

    def search(self, query: str) -> list[Any]:
        """The definitions that best fit some words, best first, leaving out those in `always`."""
        if not isinstance(query, str):
            raise SatchelError(f"the query must be a string, not {type(query).__name__}")
        return [self._written(tool) for tool in self._find(query).tools]

    @property
    def tools(self) -> list[Any]:
        """A request's `tools`. The list is the same for every request, so the cache holds."""
        servers = one_line(", ".join(self._index.servers), 1_000)
        description = (
            f"Find and load tools: {len(self._index.tools)} more are available"
            f"{servers and f', from {servers}'}. Search before you conclude that none fits."
        )
        query = {"type": "string", "description": "What the tool should do, or its name."}
        schema = {
            "type": "object",
            "properties": {"query": query},
            "required": ["query"],
            "additionalProperties": False,
        }
        loaded = [self._written(tool) for tool in self._always]
        if self._wire.name == "messages":
            search = self._wire.definition(ToolDefinition(self.name, description, schema))
            return [search, *loaded, *(deferred(self._written(tool)) for tool in self._index.tools)]
        if self._wire.name == "responses":  # a deferred definition travels in the search's answer
            search = {"type": "tool_search", "execution": "client", "description": description}
            return [{**search, "parameters": schema}, *loaded]
        raise SatchelError("the chat API cannot defer tools; choose them with `search`")

    def answer(self, call: object) -> Any:
        """The `tool_result` block or `tool_search_output` item for a search call; else None."""
        call = plain(call)
        if not isinstance(call, dict):
            raise SatchelError(f"a call must be a dict or an SDK's object, not {call!r}")
        kind = self._wire.name, call.get("type")
        if kind == ("messages", "tool_use") and call.get("name") == self.name:
            found = self._find(_query(call.get("input")))
            names = [self._written(tool)["name"] for tool in found.tools]
            references = [{"type": "tool_reference", "tool_name": name} for name in names]
            content = references or render(found)  # the API takes no text beside references
            return {"type": "tool_result", "tool_use_id": call.get("id"), "content": content}
        if kind == ("responses", "tool_search_call") and call.get("execution") == "client":
            return {
                "type": "tool_search_output",
                "call_id": call.get("call_id"),
                "execution": "client",
                "status": "completed",
                "tools": [deferred(tool) for tool in self.search(_query(call.get("arguments")))],
            }
        return None

    def _find(self, query: str) -> Found:
        return self._index.search(query, limit=self._limit)

    def _written(self, tool: IndexedTool) -> Json:
        """The tool in this API's form. One that came in that form keeps its other fields."""
        given = {k: v for k, v in tool.definition.items() if k not in ("server", "defer_loading")}
        if _form_of(given) == self._wire.name:
            return given
        schema = {"type": "object", "properties": {}, **tool.schema}
        return self._wire.definition(ToolDefinition(tool.name, tool.description, schema))


def _form_of(definition: Json) -> Api | None:
    """The API in whose form a definition is written. None for any other, such as MCP's."""
    if "function" in definition:
        return "chat"
    if definition.get("type") == "function":
        return "responses"
    return "messages" if "input_schema" in definition else None


def _query(arguments: Any) -> str:
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = jsonio.loads(arguments)
    return str((arguments.get("query") if isinstance(arguments, dict) else arguments) or "")
