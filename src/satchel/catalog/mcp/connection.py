"""The link to one server: its tools as they change, and a new session when the last has ended."""

import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TextIO

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp import Client, MCPError, SessionNotFoundError, types
from mcp.shared.dispatcher import ProgressFnT

from satchel.base.errors import SatchelError
from satchel.catalog.mcp.transports import connect
from satchel.catalog.servers_file import Entry
from satchel.text.clip import one_line
from satchel.text.jsonio import Json

MAX_TOOLS = 10_000  # of one server
_RELISTEN_SECONDS = 5  # before a lost stream of changes is asked for again


class _Session:
    """One run of a child process, or one session over HTTP."""

    client: Client

    def __init__(self) -> None:
        self.tasks = anyio.create_task_group()
        self.tools_changed = anyio.Event()
        self.calls = 0  # under way
        self.over = False

    def end(self) -> None:
        """It takes no more calls, and closes once those under way have their answers."""
        self.over = True
        if not self.calls:
            self.tasks.cancel_scope.cancel()

    async def notice(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self.tools_changed.set()

    async def listen(self) -> None:
        """From the protocol of 2026 on, a server tells of changes only when it is asked to."""
        tools = self.client.server_capabilities.tools
        may_change = tools and tools.list_changed
        while may_change and self.client.session.discover_result:
            with suppress(Exception):
                async with self.client.listen(tools_list_changed=True) as changes:
                    self.tools_changed.set()  # what changed before now is not told
                    async for _ in changes:
                        self.tools_changed.set()
            await anyio.sleep(_RELISTEN_SECONDS)


@dataclass
class Connection:
    """Each session is held by a task of its own in `group`, so that its faults go no further."""

    entry: Entry
    group: TaskGroup
    errors: TextIO
    on_change: Callable[[], Awaitable[None]]
    tools: list[types.Tool] = field(default_factory=list)
    problem: str = ""  # why the last start failed; empty if it did not
    _session: _Session | None = None
    _starting: anyio.Lock = field(default_factory=anyio.Lock)

    async def start(self) -> _Session | None:
        """The live session, which is a new one if need be. None if the server does not start."""
        async with self._starting:
            if not self._session or self._session.over:
                self._session = None
                self.problem = f"it did not start in {self.entry.start_seconds:g} s"
                with anyio.move_on_after(self.entry.start_seconds):
                    try:
                        self._session = await self.group.start(self._hold)
                        self.problem = ""
                    except Exception as error:
                        self.problem = cause(error)
            return self._session

    async def call(
        self, tool: str, arguments: Json, progress: ProgressFnT | None, *, again: bool = True
    ) -> types.CallToolResult:
        """The result. A call is sent again only if its session was unknown, so it never ran."""
        session = await self.start()
        if not session:
            raise SatchelError(self.problem)
        session.calls += 1
        try:
            return await session.client.call_tool(tool, arguments, progress_callback=progress)
        except SessionNotFoundError:
            session.over = True
            if not again:
                raise
        finally:
            session.calls -= 1
            if session.over:
                session.end()
        return await self.call(tool, arguments, progress, again=False)

    async def _hold(self, *, task_status: TaskStatus[_Session]) -> None:
        session = _Session()
        has_started = False
        try:
            link = connect(self.entry.expanded(), self.errors, session.notice, session.end)
            async with link as session.client:
                await self._list_tools(session.client)
                task_status.started(session)
                has_started = True
                async with session.tasks:
                    session.tasks.start_soon(session.listen)
                    await self._follow_changes(session)
        except Exception:
            if not has_started:
                raise
        finally:
            session.over = True

    async def _follow_changes(self, session: _Session) -> None:
        while True:
            await session.tools_changed.wait()
            session.tools_changed = anyio.Event()
            # If the new list cannot be had, the last one stands.
            with suppress(Exception), anyio.move_on_after(self.entry.start_seconds):
                await self._list_tools(session.client)

    async def _list_tools(self, client: Client) -> None:
        tools = await _all_pages(client)
        if tools != self.tools:
            self.tools = tools
            await self.on_change()


def cause(error: BaseException) -> str:
    """One line for the model. An address may hold a key, so none is given."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(re.sub(r"https?://[^\s'\"]+", "URL", str(error)) or type(error).__name__, 300)


async def _all_pages(client: Client) -> list[types.Tool]:
    tools: dict[str, types.Tool] = {}
    cursor: str | None = None
    seen = set()
    while cursor not in seen:  # a last page has no cursor, like the first
        seen.add(cursor)
        try:
            page = await client.list_tools(cursor=cursor)
        except MCPError:
            if cursor == "":  # a valid cursor, but some servers mean "no more" by it
                break
            raise
        tools |= {tool.name: tool for tool in page.tools}
        cursor = page.next_cursor
        if len(tools) > MAX_TOOLS:
            raise SatchelError(f"it lists more than {MAX_TOOLS:,} tools")
    return list(tools.values())
