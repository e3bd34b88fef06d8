"""Serves the gateway on standard input and output, until the client closes them."""

import logging
import os
import signal
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.catalog import embedding
from satchel.catalog.builtin import project_tools
from satchel.catalog.mcp.gateway import Gateway
from satchel.catalog.mcp.results import Shortener
from satchel.catalog.mcp.servers import open_pool
from satchel.catalog.mcp.transports import BEHIND_GATEWAY
from satchel.catalog.servers_file import Entry
from satchel.store import FileArchive


def serve(
    root: Path,
    settings: Settings,
    entries: Mapping[str, Entry],
    allow: Sequence[str],
    refuse: Sequence[str],
    say: Callable[[str], None],
) -> None:
    if os.environ.get(BEHIND_GATEWAY):
        raise SatchelError("`satchel mcp` cannot stand behind itself")
    # The thread that reads standard input cannot be interrupted, and the servers are tethered.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The SDK logs a traceback for each stray line that a server prints.
    logging.getLogger("mcp.client").setLevel(logging.CRITICAL)
    embedder = embedding.choose()
    own = project_tools(root, os.environ.get("SATCHEL_TASK", ""), embedder)
    archive = FileArchive(paths.home(), paths.project_id(root))
    shortener = Shortener(settings.context, archive, entries.values())

    async def main() -> None:
        async with open_pool(entries, allow, refuse) as pool:
            for name, why in pool.problems.items():
                say(f"going on without the server {name}: {why}")
            for pattern in pool.idle_refusals:
                say(f"no tool matches {pattern!r}, which was to be refused")
            server = as_server(Gateway(own, pool, shortener, embedder))
            async with stdio_server() as (reading, writing):
                changing = NotificationOptions(tools_changed=True)
                await server.run(reading, writing, server.create_initialization_options(changing))

    anyio.run(main)


def as_server(gateway: Gateway) -> Server[Any]:
    """The MCP server for one client, which is told when its list of tools changes."""
    subscribers = InMemorySubscriptionBus()  # a client of the protocol of 2026 subscribes
    lister: ServerSession | None = None  # an older one is told unasked, once it has a list

    async def announce_changes() -> None:
        async for _ in gateway.changes():
            await subscribers.publish(ToolsListChanged())
            if lister:
                await lister.send_tool_list_changed()

    @asynccontextmanager
    async def lifespan(_: Server[Any]) -> AsyncIterator[None]:
        async with anyio.create_task_group() as group:
            group.start_soon(announce_changes)
            yield
            group.cancel_scope.cancel()

    async def list_tools(
        context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        nonlocal lister
        if params and params.cursor:
            raise MCPError(types.INVALID_PARAMS, "unknown cursor: the tools are all on one page")
        lister = context.session
        return types.ListToolsResult(tools=gateway.tools)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        progress = context.session.report_progress
        return await gateway.call(params.name, params.arguments or {}, progress)

    return Server(
        "satchel",
        version=version("satchel"),
        instructions=gateway.summary,
        lifespan=lifespan,
        on_subscriptions_listen=ListenHandler(subscribers),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
