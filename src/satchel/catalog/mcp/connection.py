"""The link to one server: its tools as they change, and a new session when the last has ended."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import TextIO

import anyio
from anyio.abc import TaskGroup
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
        self.scope = anyio.CancelScope()
        self.tools_changed = anyio.Event()
        self.settled = anyio.Event()  # it has started, or failed to
        self.calls = 0  # under way
        self.started = False
        self.over = False

    def end(self) -> None:
        """It takes no more calls, and closes once those under way have their answers."""
        self.over = True
        if not self.calls:
            self.scope.cancel()

    def hung_up(self) -> None:
        """The server has closed its side. One that was still starting fails by itself."""
        if self.started:
            self.end()

    async def call(
        self, tool: str, arguments: Json, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        self.calls += 1
        try:
            return await self.client.call_tool(tool, arguments, progress_callback=progress)
        except SessionNotFoundError:
            self.over = True
            raise
        finally:
            self.calls -= 1
            if self.over:
                self.end()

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


class Connection:
    """Each session is held by a task of its own in `group`, so that its faults go no further."""

    def __init__(
        self, entry: Entry, group: TaskGroup, errors: TextIO, on_change: Callable[[], None]
    ) -> None:
        self.entry = entry
        self.tools: list[types.Tool] = []
        self.problem = ""  # why the last start failed; empty if it did not
        self._group = group
        self._errors = errors
        self._on_change = on_change
        self._session: _Session | None = None
        self._starting = anyio.Lock()

    async def start(self) -> _Session | None:
        """The live session, which is a new one if need be. None if the server does not start."""
        async with self._starting:
            if not self._session or self._session.over:
                self._session = await self._new_session()
            return self._session

    async def call(
        self, tool: str, arguments: Json, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        """The result. A call is sent again only if its session was unknown, so it never ran."""
        with suppress(SessionNotFoundError):
            return await self._call_once(tool, arguments, progress)
        return await self._call_once(tool, arguments, progress)

    async def _call_once(
        self, tool: str, arguments: Json, progress: ProgressFnT | None
    ) -> types.CallToolResult:
        session = await self.start()
        if not session:
            raise SatchelError(self.problem)
        return await session.call(tool, arguments, progress)

    async def _new_session(self) -> _Session | None:
        session = _Session()
        self.problem = f"it did not start in {self.entry.start_seconds:g} s"
        self._group.start_soon(self._hold, session)
        try:
            with anyio.move_on_after(self.entry.start_seconds):
                await session.settled.wait()
        finally:
            if self.problem:
                session.end()
        return None if self.problem else session

    async def _hold(self, session: _Session) -> None:
        try:
            entry = self.entry.expanded()
            with session.scope:
                async with (
                    connect(entry, self._errors, session.notice, session.hung_up) as client,
                    anyio.create_task_group() as group,
                ):
                    session.client = client
                    await self._list_tools(client)
                    self.problem = ""
                    session.started = True
                    session.settled.set()
                    group.start_soon(session.listen)
                    await self._follow_changes(session)
        except Exception as error:
            if not (session.started or session.over):
                self.problem = cause(error)
        finally:
            session.over = True
            session.settled.set()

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
            self._on_change()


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
