"""Serves the gateway on standard input and output, until the client closes them."""

import logging
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import anyio
from mcp import stdio_server
from mcp.server import NotificationOptions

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
    shortener = Shortener(settings.context, archive)

    async def main() -> None:
        async with open_pool(entries, allow, refuse) as pool:
            for name, why in pool.problems.items():
                say(f"going on without the server {name}: {why}")
            for pattern in pool.idle_refusals:
                say(f"no tool matches {pattern!r}, which was to be refused")
            server = Gateway(own, pool, shortener, embedder).server
            async with stdio_server() as (reading, writing):
                changing = NotificationOptions(tools_changed=True)
                await server.run(reading, writing, server.create_initialization_options(changing))

    anyio.run(main)
