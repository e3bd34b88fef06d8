"""The user's MCP servers, as one list of tools.

async with open_pool(load(path)) as pool:
    result = await pool.call(pool.tools[0].name, {})
"""

import hashlib
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TextIO

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError, types
from mcp.shared.dispatcher import ProgressFnT

from satchel.base.errors import SatchelError
from satchel.catalog.mcp.connection import Connection, cause
from satchel.catalog.servers_file import Entry
from satchel.text.clip import one_line
from satchel.text.jsonio import Json
from satchel.text.secrets import Secrets, environment_keys, mask, mask_within

_LONGEST_NAME = 50  # providers take 64 characters, and a client puts mcp__satchel__ in front


@dataclass(frozen=True)
class RemoteTool:
    name: str
    """SERVER__TOOL, unique, and in the characters that every provider takes."""
    server: str
    original: types.Tool
    description: str
    schema: Json
    read_only: bool
    """Whether its server says that the tool changes nothing."""


class Pool:
    def __init__(self, allow: Sequence[str], refuse: Sequence[str], secrets: Secrets) -> None:
        self._secrets = secrets
        self._allow = allow
        self._refuse = refuse
        self._connections: dict[str, Connection] = {}
        self._names: dict[tuple[str, str], str] = {}  # by server and tool; none is ever reused
        self.tools: list[RemoteTool] = []
        self.idle_refusals: list[str] = []
        """Those that match no tool, and so may be misspelt."""
        self.on_change: Callable[[], Awaitable[None]] | None = None

    async def start(self, entries: Mapping[str, Entry], group: TaskGroup, errors: TextIO) -> None:
        connections = {
            name: Connection(entry, group, errors, self._choose_tools)
            for name, entry in entries.items()
        }
        async with anyio.create_task_group() as starts:
            for connection in connections.values():
                starts.start_soon(connection.start)
        self._connections = connections  # only now, so that no name depends on who was quickest
        await self._choose_tools()

    async def _choose_tools(self) -> None:
        self.tools = []
        taken = set(self._names.values())
        own_refusals = [p for c in self._connections.values() for p in c.entry.refuse]
        idle = [*self._refuse, *own_refusals]
        for server, connection in self._connections.items():
            entry = connection.entry
            lists = [one for one in (self._allow or None, entry.allow) if one is not None]
            for tool in connection.tools:
                name = self._names.get((server, tool.name)) or _name(server, tool.name, taken)
                whole = f"{server}__{tool.name}"
                names = (name, whole, f"mcp__{whole}", server, tool.name)
                refusals = [p for p in (*self._refuse, *entry.refuse) if _matches(p, names)]
                idle = [pattern for pattern in idle if pattern not in refusals]
                is_allowed = all(any(_matches(p, names) for p in patterns) for patterns in lists)
                if is_allowed and not refusals:
                    description = tool.description or tool.title or ""
                    read_only = bool(tool.annotations and tool.annotations.read_only_hint)
                    self.tools.append(
                        RemoteTool(name, server, tool, description, tool.input_schema, read_only)
                    )
                    self._names[server, tool.name] = name
                    taken.add(name)
        self.idle_refusals = idle
        if self.on_change:
            await self.on_change()

    @property
    def problems(self) -> dict[str, str]:
        """Why a server is not there, by its name."""
        problems = ((name, link.problem) for name, link in self._connections.items())
        return {name: mask(problem, self._secrets) for name, problem in problems if problem}

    def get(self, name: str) -> RemoteTool:
        """The tool with this full name, or the only one that a server calls so."""
        found = [tool for tool in self.tools if tool.name == name] or [
            t for t in self.tools if name in (t.original.name, f"{t.server}__{t.original.name}")
        ]
        if len(found) == 1:
            return found[0]
        choice = f"; choose from {', '.join(tool.name for tool in found)}" if found else ""
        raise SatchelError(f"no tool named {one_line(name, 100)!r} is on offer{choice}")

    async def call(
        self, name: str, arguments: Json, progress: ProgressFnT | None = None
    ) -> types.CallToolResult:
        """The result with secrets masked; an error if the server fails. Cancelling reaches it."""
        result = await self._call(self.get(name), arguments, progress)
        fields = result.model_dump(by_alias=True)
        return types.CallToolResult.model_validate(mask_within(fields, self._secrets))

    async def _call(
        self, tool: RemoteTool, arguments: Json, progress: ProgressFnT | None
    ) -> types.CallToolResult:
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
    # One server may repeat another's secret, as when it reads the servers' file.
    secrets = [secret for entry in entries.values() for secret in entry.credentials()]
    raised = None
    async with anyio.create_task_group() as group:
        pool = Pool(allow, refuse, (*secrets, *environment_keys()))
        await pool.start(entries, group, errors or sys.stderr)
        try:
            yield pool
        except Exception as error:  # the caller's own, which the group would wrap in another
            raised = error
        group.cancel_scope.cancel()
    if raised:
        raise raised


def failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)


def _matches(pattern: str, names: Sequence[str]) -> bool:
    """Whether the pattern, in which `*` stands for anything, fits a name in any letter case."""
    return any(fnmatchcase(name.casefold(), pattern.strip().casefold()) for name in names)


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
