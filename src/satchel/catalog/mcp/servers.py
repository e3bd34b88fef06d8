"""The user's MCP servers, as one list of tools.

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
from anyio.abc import TaskGroup
from mcp import MCPError, types
from mcp.shared.dispatcher import ProgressFnT

from satchel.base.errors import SatchelError
from satchel.catalog.mcp.connection import Connection, cause
from satchel.catalog.servers_file import Entry, matches
from satchel.text.clip import one_line
from satchel.text.jsonio import Json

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
        """Whether its server says that the tool changes nothing."""
        hints = self.original.annotations
        return bool(hints and hints.read_only_hint)


class Pool:
    def __init__(
        self,
        entries: Mapping[str, Entry],
        allow: list[str],
        refuse: list[str],
        group: TaskGroup,
        errors: TextIO,
    ) -> None:
        self._allow = allow
        self._refuse = refuse
        self._connections = {
            name: Connection(entry, group, errors, self._changed) for name, entry in entries.items()
        }
        self._names: dict[tuple[str, str], str] = {}  # by server and tool; none is ever reused
        self._named: dict[str, RemoteTool] = {}
        self._started = False
        self.tools: list[RemoteTool] = []
        """Those on offer. A change makes a new list."""
        self.idle_refusals: list[str] = []
        """Those that match no tool, and so may be misspelt."""
        self.next_change = anyio.Event()

    async def start(self) -> None:
        async with anyio.create_task_group() as group:
            for connection in self._connections.values():
                group.start_soon(connection.start)
        self._started = True
        self._changed()

    def _changed(self) -> None:
        if not self._started:  # names must not depend on which server was quickest
            return
        self._choose_tools()
        self.next_change.set()
        self.next_change = anyio.Event()

    def _choose_tools(self) -> None:
        self._named = {}
        taken = set(self._names.values())
        own_refusals = [p for c in self._connections.values() for p in c.entry.refuse]
        idle = dict.fromkeys(self._refuse + own_refusals)
        for server, connection in self._connections.items():
            entry = connection.entry
            lists = [one for one in (self._allow or None, entry.allow) if one is not None]
            for tool in connection.tools:
                name = self._names.get((server, tool.name)) or _name(server, tool.name, taken)
                whole = f"{server}__{tool.name}"
                names = (name, whole, f"mcp__{whole}", server, tool.name)
                refusals = [p for p in (*self._refuse, *entry.refuse) if matches([p], *names)]
                idle = {pattern: None for pattern in idle if pattern not in refusals}
                if not refusals and all(matches(patterns, *names) for patterns in lists):
                    self._named[name] = RemoteTool(name, server, tool)
                    self._names[server, tool.name] = name
                    taken.add(name)
        self.idle_refusals = list(idle)
        self.tools = list(self._named.values())

    @property
    def problems(self) -> dict[str, str]:
        """Why a server is not there, by its name."""
        return {name: c.problem for name, c in self._connections.items() if c.problem}

    def get(self, name: str) -> RemoteTool:
        """The tool with this full name, or the only one that a server calls so."""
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
        """The result, which is an error if the server fails. Cancelling reaches the server."""
        tool = self.get(name)
        connection = self._connections[tool.server]
        seconds = connection.entry.call_seconds
        with anyio.move_on_after(seconds):
            try:
                return await connection.call(tool.original.name, arguments, progress)
            except MCPError as error:
                detail = f"\n{error.error.data}" if error.error.data else ""
                return failure(f"the server {tool.server} failed: {error.error.message}{detail}")
            except Exception as error:
                return failure(f"the server {tool.server} failed: {cause(error)}")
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
    raised = None
    async with anyio.create_task_group() as group:
        pool = Pool(entries, list(allow), list(refuse), group, errors or sys.stderr)
        await pool.start()
        try:
            yield pool
        except Exception as error:  # the caller's own, which the group would wrap in another
            raised = error
        group.cancel_scope.cancel()
    if raised:
        raise raised


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _name(server: str, tool: str, taken: set[str]) -> str:
    whole = f"{server}__{tool}"
    name = re.sub(r"[^A-Za-z0-9_-]", "_", whole)
    # The engine spares the results of Satchel's own `skill` and `recall`, by the name's ending.
    if name.lower().endswith(("_skill", "recall")):
        name += "_"
    is_unfit = len(name) > _LONGEST_NAME or not whole.isascii()
    if name in taken or is_unfit:
        mark = hashlib.sha256(ascii((server, tool)).encode()).hexdigest()[:6]
        name = f"{name[: _LONGEST_NAME - 7]}_{mark}"
    return name
