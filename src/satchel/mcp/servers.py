"""The user's MCP servers, as one list of tools that does not change.

async with open_pool(load(path)) as pool:
    result = await pool.call(pool.tools[0].name, {})
"""

import hashlib
import re
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TextIO

import anyio
from mcp import Client, MCPError, types
from mcp.shared.dispatcher import ProgressFnT

from satchel.errors import SatchelError
from satchel.mcp.config import Entry, load, matches
from satchel.mcp.transports import connect
from satchel.text.clip import one_line
from satchel.text.jsonio import Json

__all__ = ["Entry", "Pool", "RemoteTool", "failure", "load", "open_pool"]

MAX_TOOLS = 10_000  # of one server
_LONGEST_NAME = 50  # providers take 64 characters, and a client puts mcp__satchel__ in front


@dataclass(frozen=True)
class RemoteTool:
    name: str
    """SERVER__TOOL, unique, and in the characters that every provider takes."""
    server: str
    original: types.Tool

    @property
    def description(self) -> str:
        return self.original.description or self.original.title or ""

    @property
    def schema(self) -> Json:
        return self.original.input_schema

    @property
    def read_only(self) -> bool:
        """Only if its server says so."""
        hints = self.original.annotations
        return bool(hints and hints.read_only_hint)


class _Connection:
    """One server, held by a task of its own so that its faults go no further."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.client: Client | None = None
        self.tools: list[types.Tool] = []
        self.problem = ""
        self._settled = anyio.Event()
        self._scope = anyio.CancelScope()

    async def hold(self, errors: TextIO) -> None:
        with self._scope:
            try:
                async with connect(self.entry.expanded(), errors) as client:
                    self.tools = await _all_pages(client)
                    self.client = client
                    self._settled.set()
                    await anyio.sleep_forever()
            except Exception as error:
                self.problem = self.problem or _cause(error)
            finally:
                self.client = None
                self._settled.set()

    async def wait(self, since: float) -> None:
        with anyio.CancelScope(deadline=since + self.entry.start_seconds):
            await self._settled.wait()
        if not self._settled.is_set():
            self.problem = f"it did not start in {self.entry.start_seconds:g} s"
            self._scope.cancel()


class Pool:
    def __init__(
        self, connections: Mapping[str, _Connection], allow: list[str], refuse: list[str]
    ) -> None:
        self._connections = connections
        self._named: dict[str, RemoteTool] = {}
        idle = dict.fromkeys(refuse + [p for c in connections.values() for p in c.entry.refuse])
        for server, connection in connections.items():
            entry = connection.entry
            lists = [patterns for patterns in (allow or None, entry.allow) if patterns is not None]
            for tool in connection.tools:
                name = _name(server, tool.name, self._named)
                whole = f"{server}__{tool.name}"
                names = (name, whole, f"mcp__{whole}", server, tool.name)
                refusals = [p for p in (*refuse, *entry.refuse) if matches([p], *names)]
                idle = {pattern: None for pattern in idle if pattern not in refusals}
                if not refusals and all(matches(patterns, *names) for patterns in lists):
                    self._named[name] = RemoteTool(name, server, tool)
        self.idle_refusals = list(idle)
        """Those that match no tool, and so may be misspelt."""
        self.tools = list(self._named.values())

    @property
    def problems(self) -> dict[str, str]:
        """Why a server is not there, by its name."""
        return {name: c.problem for name, c in self._connections.items() if c.problem}

    def get(self, name: str) -> RemoteTool:
        """By its full name, or by its server's name for it if no other tool has that."""
        if name in self._named:
            return self._named[name]
        found = [
            t for t in self.tools if name in (t.original.name, f"{t.server}__{t.original.name}")
        ]
        if len(found) == 1:
            return found[0]
        choice = f"; choose from {', '.join(tool.name for tool in found)}" if found else ""
        raise SatchelError(f"no tool named {one_line(name, 100)!r} is on offer{choice}")

    async def call(
        self, name: str, arguments: Json, progress: ProgressFnT | None = None
    ) -> types.CallToolResult:
        """A server's fault comes back as an error result. Cancelling this cancels it there."""
        tool = self.get(name)
        connection = self._connections[tool.server]
        if not connection.client:
            return failure(f"the server {tool.server} has stopped: {connection.problem}")
        with anyio.move_on_after(seconds := connection.entry.call_seconds):
            try:
                return await connection.client.call_tool(
                    tool.original.name, arguments, progress_callback=progress
                )
            except MCPError as error:
                detail = f"\n{error.error.data}" if error.error.data else ""
                return failure(f"the server {tool.server} failed: {error.error.message}{detail}")
            except Exception as error:
                return failure(f"the server {tool.server} failed: {_cause(error)}")
        return failure(
            f"the server {tool.server} did not answer in {seconds:g} s. "
            "The call was cancelled, but may have taken effect."
        )


@asynccontextmanager
async def open_pool(
    entries: Mapping[str, Entry],
    allow: Sequence[str] = (),
    refuse: Sequence[str] = (),
    errors: TextIO | None = None,
) -> AsyncIterator[Pool]:
    """Starts the servers side by side, and ends them on leaving. Their stderr goes to `errors`."""
    connections = {name: _Connection(entry) for name, entry in entries.items()}
    raised = None
    async with anyio.create_task_group() as group:
        since = anyio.current_time()
        for connection in connections.values():
            group.start_soon(connection.hold, errors or sys.stderr)
        for connection in sorted(connections.values(), key=lambda c: c.entry.start_seconds):
            await connection.wait(since)
        try:
            yield Pool(connections, list(allow), list(refuse))
        except Exception as error:  # the caller's own, which the group would wrap in another
            raised = error
        group.cancel_scope.cancel()
    if raised:
        raise raised


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


async def _all_pages(client: Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor: str | None = None
    seen = set()
    while cursor not in seen:  # a last page has no cursor, like the first
        seen.add(cursor)
        page = await client.list_tools(cursor=cursor)
        tools |= {tool.name: tool for tool in page.tools}
        cursor = page.next_cursor or None
        if len(tools) > MAX_TOOLS:
            raise SatchelError(f"it lists more than {MAX_TOOLS:,} tools")
    return list(tools.values())


def _name(server: str, tool: str, taken: Mapping[str, object]) -> str:
    whole = f"{server}__{tool}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
    # The engine spares the results of Satchel's own `skill` and `recall`, by the name's ending.
    name += "_" * bool(re.search(r"(_skill|recall)$", name, re.IGNORECASE))
    if name in taken or len(name) > _LONGEST_NAME or not whole.isascii():
        mark = hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:6]
        name = f"{name[: _LONGEST_NAME - 7]}_{mark}"
    return name


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # An address may hold a key, and this line goes to the model.
    return one_line(re.sub(r"https?://[^\s'\"]+", "URL", str(error)) or type(error).__name__, 300)
