"""The way to one server: a child process, or HTTP."""

import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.session import MessageHandlerFnT
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from satchel.base.errors import SatchelError
from satchel.catalog.servers_file import Entry

# Set for each child. A file that lists `satchel mcp` itself would otherwise start it without end.
BEHIND_GATEWAY = "MCP_BEHIND_SATCHEL"
_LARGEST_EVENT = 64_000_000
_TETHER = Path(__file__).with_name("_tether.py")


@asynccontextmanager
async def connect(
    entry: Entry, errors: TextIO, on_message: MessageHandlerFnT, on_hang_up: Callable[[], None]
) -> AsyncIterator[Client]:
    """A client of the server. `errors` takes a child's stderr, `on_message` its notifications."""
    headers = {name: value.strip() for name, value in entry.headers.items()}
    for name, value in headers.items():
        if not (value.isascii() and value.isprintable()):  # the library's error would quote it
            raise SatchelError(f"its header {name} is not plain ASCII text")
    async with AsyncExitStack() as stack:
        transport: Any
        if entry.command:
            transport = stdio_client(_process(entry), errors)
        elif not entry.url.lower().startswith(("http://", "https://")):
            raise SatchelError("its url must start with http:// or https://")
        elif entry.type == "sse":
            transport = sse_client(
                entry.url,
                headers,
                sse_read_timeout=365 * 86_400,  # the one stream is silent between calls
                max_sse_event_size=_LARGEST_EVENT,
            )
        else:
            http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(30, read=None))
            transport = streamable_http_client(
                entry.url,
                http_client=await stack.enter_async_context(http),
                max_sse_event_size=_LARGEST_EVENT,
                keep_open_on_network_error=True,
            )
        client = Client(
            _watched(transport, on_hang_up),
            message_handler=on_message,
            validate_tool_results=False,
            cache=None,
        )
        yield await stack.enter_async_context(client)


@asynccontextmanager
async def _watched(transport: Any, on_hang_up: Callable[[], None]) -> AsyncIterator[Any]:
    """The transport's streams, with a call of `on_hang_up` when the server closes its side.

    The SDK tells of that only by failing a call, which may or may not have run.
    """
    inlet, outlet = anyio.create_memory_object_stream[Any]()

    async def pass_on(reading: Any) -> None:
        with inlet, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in reading:
                await inlet.send(message)
        on_hang_up()

    with inlet, outlet:
        async with transport as (reading, writing), anyio.create_task_group() as group:
            group.start_soon(pass_on, reading)
            yield outlet, writing
            group.cancel_scope.cancel()


def _process(entry: Entry) -> StdioServerParameters:
    """How to start the child. The SDK adds a few harmless variables, such as PATH and HOME."""
    command = [entry.command, *entry.args]
    if sys.platform != "win32":  # there, the SDK's job object does the same
        command = [sys.executable, "-I", "-S", str(_TETHER), str(os.getpid()), *command]
    return StdioServerParameters(
        command=command[0], args=command[1:], env=entry.env | {BEHIND_GATEWAY: "1"}, cwd=entry.cwd
    )
