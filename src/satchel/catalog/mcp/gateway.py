"""What a client is offered, and where each call goes."""

import json
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

from anyio import to_thread
from mcp import MCPError, types
from mcp.shared.dispatcher import ProgressFnT

from satchel.base.errors import SatchelError
from satchel.catalog.builtin import TEXT, Tool, checked, in_thread, schema_of, whole_number
from satchel.catalog.embedding import Embedder
from satchel.catalog.mcp.results import Shortener
from satchel.catalog.mcp.servers import Pool, RemoteTool, failure
from satchel.catalog.tools import ToolIndex, render
from satchel.text.clip import one_line
from satchel.text.jsonio import Json
from satchel.text.tokens import count

SEARCH_FROM = 20  # tools
DEFINITION_TOKENS = 1_350  # under 1,500 with the summary, and a client's prefix on each name
# Claude Code cuts a description off at 2,048 characters, and other text precedes the directory.
_DIRECTORY_CHARS = 1_800
SEARCH = "search_tools"
CALL_READ_ONLY = "call_read_only"
CALL = "call_tool"

_SEARCH_SCHEMA = schema_of(
    query=TEXT,
    regex={"type": "boolean"},
    server=TEXT,
    limit=whole_number(1, 50),
    offset={"type": "integer", "minimum": 0},
)
_CALL_SCHEMA = schema_of("name", name=TEXT, arguments={"type": "object"})


class Gateway:
    def __init__(
        self,
        own: Sequence[Tool],
        pool: Pool,
        shortener: Shortener,
        embedder: Embedder | None = None,
    ) -> None:
        self._own = {tool.name: tool for tool in own}
        self._pool = pool
        self._shortener = shortener
        self._embedder = embedder
        self._searches = False
        self._own_listed = [
            _listed(t.name, t.description, t.schema, read_only=t.read_only) for t in own
        ]
        self.tools = self._own_listed
        # All that a model sees at first, in a client that keeps tools behind a search of its own.
        self.summary = "Recall of hidden output, project memory, pins, skills and code search" + (
            "; also a gateway to the tools of the user's other servers." if pool.tools else "."
        )
        self._offer()

    async def changes(self) -> AsyncIterator[None]:
        """Follows the servers' tools, and yields each time that the client's list has changed."""
        while True:
            if self._offered is self._pool.tools:
                await self._pool.next_change.wait()
            before = self.tools
            self._offer()
            if self.tools != before:
                yield

    def _offer(self) -> None:
        """Sets `tools`. Once they are searched the list stays as it is, which spares the cache."""
        self._offered = self._pool.tools
        if not self._searches and len(self._offered) < SEARCH_FROM:
            self.tools = [*self._own_listed, *map(_passed_on, self._offered)]
            return
        self._index = ToolIndex(map(_searchable, self._offered), self._embedder)
        if not self._searches:
            self._searches = True
            self._own[SEARCH] = Tool(SEARCH, "", _SEARCH_SCHEMA, in_thread(self._search))
            self.tools = [*self._own_listed, *self._search_and_calls()]

    async def call(
        self, name: str, arguments: Json, progress: ProgressFnT | None = None
    ) -> types.CallToolResult:
        """The result, which tells of any fault but an unlisted name: that is the protocol's."""
        if name not in (tool.name for tool in self.tools):
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {name[:100]!r}")
        try:
            if name in self._own:
                text = (await self._own[name].run(arguments)).text
                return types.CallToolResult(content=[types.TextContent(text=text)])
            if self._searches:
                name, arguments = self._unwrapped(name, arguments)
            result = await self._pool.call(name, arguments, progress)
        except SatchelError as error:
            return failure(str(error))
        return await to_thread.run_sync(self._shortener.shorten, name, arguments, result)

    def _unwrapped(self, door: str, arguments: Json) -> tuple[str, Json]:
        given = checked(_CALL_SCHEMA, arguments)
        tool = self._pool.get(given["name"])
        if door == CALL_READ_ONLY and not tool.read_only:
            raise SatchelError(f"{tool.name} is not read-only; call it with {CALL}")
        return tool.name, given.get("arguments", {})

    def _search(self, *, query: str = "", regex: bool = False, limit: int = 0, **page: Any) -> str:
        if query.strip():
            find = self._index.grep if regex else self._index.search
            found = find(query, limit=limit or 5, **page)
        else:
            found = self._index.grep("", limit=limit or 50, **page)
        lines = [render(found, schemas=bool(query.strip()))]
        reading = [tool.name for tool in found.tools if self._pool.get(tool.name).read_only]
        others = [tool.name for tool in found.tools if tool.name not in reading]
        if reading:
            lines.append(f"Use {CALL_READ_ONLY} for: {', '.join(reading)}")
        if others:
            lines.append(f"Use {CALL} for: {', '.join(others)}")
        if found.weak or not query.strip():
            lines += [f"Not running: {name} ({why})" for name, why in self._pool.problems.items()]
        return "\n".join(lines)

    def _search_and_calls(self) -> list[types.Tool]:
        search = _listed(
            SEARCH,
            f"{len(self._pool.tools)} more tools are on the user's MCP servers. Search here before "
            "you conclude that one is missing. query: the task in words, a name, or with regex a "
            "pattern; none lists them. Gives each tool's input schema.\n",
            _SEARCH_SCHEMA,
            read_only=True,
        )
        tools = [
            search,
            _listed(
                CALL_READ_ONLY,
                f"Call a read-only tool from {SEARCH}.",
                _CALL_SCHEMA,
                read_only=True,
            ),
            _listed(CALL, f"Call any other tool from {SEARCH}.", _CALL_SCHEMA, read_only=False),
        ]
        room = DEFINITION_TOKENS - size([*self._own_listed, *tools])
        search.description = f"{search.description}{_directory(self._pool.tools, room)}".strip()
        return tools


def _directory(tools: Sequence[RemoteTool], budget: int) -> str:
    """Each server with as many of its tools' names as fit; or as many servers as fit."""
    names: dict[str, list[str]] = defaultdict(list)
    for tool in tools:
        names[one_line(tool.server, 60)].append(one_line(tool.original.name, 60))

    def with_tools(most: int) -> str:
        return "\n".join(f"{server}: {_first(own, most)}" for server, own in names.items())

    def servers_only(most: int) -> str:
        return f"Servers: {_first(list(names), most)}"

    longest = max(map(len, names.values()), default=0)
    return _fullest(with_tools, longest, budget) or _fullest(servers_only, len(names), budget)


def _first(names: list[str], most: int) -> str:
    more = [f"+{len(names) - most}"] if len(names) > most else []
    return ", ".join(names[:most] + more)


def _fullest(render: Callable[[int], str], most: int, budget: int) -> str:
    best = ""
    for size in range(1, most + 1):
        text = render(size)
        if len(text) > _DIRECTORY_CHARS or count(json.dumps(text, ensure_ascii=False)) > budget:
            break
        best = text
    return best


def size(tools: Sequence[types.Tool]) -> int:
    """The tokens of these definitions as JSON, annotations included."""
    fields = [tool.model_dump(by_alias=True, exclude_none=True, mode="json") for tool in tools]
    return count(json.dumps(fields, ensure_ascii=False, separators=(",", ":")))


def _listed(name: str, description: str, schema: Json, *, read_only: bool) -> types.Tool:
    # Codex runs a writing tool unasked unless it is destructive or reaches the outside world.
    hints = types.ToolAnnotations(
        read_only_hint=read_only, destructive_hint=None if read_only else True
    )
    return types.Tool(name=name, description=description, input_schema=schema, annotations=hints)


def _passed_on(tool: RemoteTool) -> types.Tool:
    """The tool as it is listed: without its output schema, which a sample would not fit."""
    hints = tool.original.annotations or types.ToolAnnotations()
    return types.Tool(
        name=tool.name,
        title=tool.original.title,
        description=tool.description,
        input_schema=tool.schema,
        annotations=hints.model_copy(update={"read_only_hint": tool.read_only}),
    )


def _searchable(tool: RemoteTool) -> Json:
    return {
        "name": tool.name,
        "server": tool.server,
        "description": tool.description,
        "input_schema": tool.schema,
    }
