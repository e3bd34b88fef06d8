"""What a client is offered, and where each call goes."""

import json
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from anyio import to_thread
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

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
    """The MCP server for one client, which is told when its list of tools changes."""

    def __init__(
        self, own: list[Tool], pool: Pool, shortener: Shortener, embedder: Embedder | None = None
    ) -> None:
        self._own = {tool.name: tool for tool in own}
        self._pool = pool
        self._shortener = shortener
        self._embedder = embedder
        self._own_listed = [_listed(t.name, t.description, t.schema, t.read_only) for t in own]
        self._subscribers = InMemorySubscriptionBus()  # a client of the protocol of 2026 subscribes
        self._lister: ServerSession | None = None  # an older one is told unasked, once it lists
        self._offer()
        pool.on_change = self._follow_pool
        # All that a model sees at first, in a client that keeps tools behind a search of its own.
        summary = "Recall of hidden output, project memory, pins, skills and code search" + (
            "; also a gateway to the tools of the user's other servers." if pool.tools else "."
        )
        self.server = Server(
            "satchel",
            version=version("satchel"),
            instructions=summary,
            on_subscriptions_listen=ListenHandler(self._subscribers),
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def _follow_pool(self) -> None:
        before = self._tools
        self._offer()
        if self._tools != before:
            await self._subscribers.publish(ToolsListChanged())
            if self._lister:
                await self._lister.send_tool_list_changed()

    def _offer(self) -> None:
        """Sets the list. Once tools are searched it stays as it is, which spares the cache."""
        remote = self._pool.tools
        if SEARCH not in self._own and len(remote) < SEARCH_FROM:
            self._tools: list[types.Tool] = [*self._own_listed, *map(_passed_on, remote)]
            return
        definitions = [vars(tool) | {"input_schema": tool.schema} for tool in remote]
        self._index = ToolIndex(definitions, self._embedder)
        if SEARCH not in self._own:
            self._own[SEARCH] = Tool(SEARCH, "", _SEARCH_SCHEMA, in_thread(self._search))
            self._tools = [*self._own_listed, *self._search_and_calls()]

    async def _list(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        if params and params.cursor:
            raise MCPError(types.INVALID_PARAMS, "unknown cursor: the tools are all on one page")
        self._lister = context.session
        return types.ListToolsResult(tools=self._tools)

    async def _call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        """The result, which tells of any fault but an unlisted name: that is the protocol's."""
        name = params.name
        arguments = params.arguments or {}
        if name not in (tool.name for tool in self._tools):
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {name[:100]!r}")
        try:
            if name in self._own:
                text = (await self._own[name].run(arguments)).text
                return types.CallToolResult(content=[types.TextContent(text=text)])
            if name in (CALL, CALL_READ_ONLY):
                name, arguments = self._unwrapped(name, arguments)
            result = await self._pool.call(name, arguments, context.session.report_progress)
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
        about = (
            f"{len(self._pool.tools)} more tools are on the user's MCP servers. Search here before "
            "you conclude that one is missing. query: the task in words, a name, or with regex a "
            "pattern; none lists them. Gives each tool's input schema.\n"
        )
        tools = [
            _listed(SEARCH, about, _SEARCH_SCHEMA, read_only=True),
            _listed(CALL_READ_ONLY, f"Call a read-only tool from {SEARCH}.", _CALL_SCHEMA, True),
            _listed(CALL, f"Call any other tool from {SEARCH}.", _CALL_SCHEMA, read_only=False),
        ]
        room = DEFINITION_TOKENS - size([*self._own_listed, *tools])
        tools[0].description = f"{about}{_directory(self._pool.tools, room)}".strip()
        return tools


def _directory(tools: Sequence[RemoteTool], budget: int) -> str:
    """Each server with as many of its tools' names as fit; or as many servers as fit."""
    names: dict[str, list[str]] = defaultdict(list)
    for tool in tools:
        names[one_line(tool.server, 60)].append(one_line(tool.original.name, 60))
    return _fullest(names, budget) or _fullest({"Servers": list(names)}, budget)


def _fullest(lists: dict[str, list[str]], budget: int) -> str:
    """A line for each list, with as many of its names as fit, and the number of the others."""
    best = ""
    for most in range(1, max(map(len, lists.values())) + 1):
        lines = []
        for title, names in lists.items():
            more = f", +{len(names) - most}" if len(names) > most else ""
            lines.append(f"{title}: {', '.join(names[:most])}{more}")
        text = "\n".join(lines)
        if len(text) > _DIRECTORY_CHARS or count(json.dumps(text, ensure_ascii=False)) > budget:
            break
        best = text
    return best


def size(tools: Sequence[types.Tool]) -> int:
    """The tokens of these definitions as JSON, annotations included."""
    fields = [tool.model_dump(by_alias=True, exclude_none=True, mode="json") for tool in tools]
    return count(json.dumps(fields, ensure_ascii=False, separators=(",", ":")))


def _listed(name: str, description: str, schema: Json, read_only: bool) -> types.Tool:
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
