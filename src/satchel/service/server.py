"""Runs the proxy on a loopback port. It is the face of all that here loads the engine."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from satchel.base.errors import SatchelError
from satchel.doors.relay import Upstream
from satchel.engine import Engine, run_retention, warm_up
from satchel.formats.wire import WIRES
from satchel.service.app import Service
from satchel.service.callers import CALLER
from satchel.service.control import listen_on_chosen_port
from satchel.service.peer import calling_process, is_own_account
from satchel.service.proxy import Proxy, Way

__all__ = ["LoopbackServer", "Service", "owner_only_server", "server_on"]

_HOUSEKEEPING_SECONDS = 3_600
_FIRST_HOUSEKEEPING_SECONDS = 30
_NOT_THE_OWNER = "Satchel serves only programs that it can tell are its own account's"


class _OwnerOnlyProtocol(H11Protocol):
    """uvicorn's HTTP, except that another account's connection never reaches the application."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        caller, server = map(transport.get_extra_info, ("peername", "sockname"))
        if not (caller and is_own_account(caller, server)):
            # Clients of every wire read this form.
            self.app = JSONResponse(WIRES["messages"].error_body(_NOT_THE_OWNER, 403), 403)
        self.app_state = {CALLER: cache(lambda: calling_process(caller, server))}


def owner_only_server(app: ASGIApp, drain_seconds: int | None = 2) -> uvicorn.Server:
    """A server for this account alone. At its end, streams get that long; None has no limit."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        http=_OwnerOnlyProtocol,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=620,
        timeout_graceful_shutdown=drain_seconds,
    )
    return uvicorn.Server(config)


class LoopbackServer:
    """Serves a proxy, and does its store's chores meanwhile."""

    def __init__(self, app: Proxy, listener: socket.socket, drain_seconds: int | None = 2) -> None:
        self.app = app
        self._socket = listener
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        logging.getLogger("uvicorn").handlers = [logging.NullHandler()]
        self._server = owner_only_server(app, drain_seconds)

    def let_streams_finish(self) -> None:
        self._server.config.timeout_graceful_shutdown = None

    def serve(self) -> None:
        """Until a signal comes."""
        asyncio.run(self._serve())

    @contextmanager
    def in_background(self) -> Iterator[None]:
        thread = threading.Thread(target=self.serve, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._server.should_exit = True
            thread.join()

    async def _serve(self) -> None:
        # Enough threads that a few large requests cannot keep the others waiting.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(12))
        chores = asyncio.ensure_future(self._chores())
        try:
            await self._server.serve([self._socket])
        finally:
            chores.cancel()
            await self.app.aclose()
            await asyncio.to_thread(run_retention, self.app.engine)

    async def _chores(self) -> None:
        engine = self.app.engine
        await asyncio.to_thread(warm_up, engine.settings)
        await asyncio.sleep(_FIRST_HOUSEKEEPING_SECONDS)
        while True:
            await asyncio.to_thread(run_retention, engine)
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)


def server_on(port: int, engine: Engine, upstream: Upstream) -> LoopbackServer:
    """A server for one provider, which listens from now on. Port 0 takes a free one."""
    upstream.client  # noqa: B018  (a bad certificate file is reported now)
    listener = listen_on_chosen_port(port)
    if upstream.is_at(listener.getsockname()[1]):
        listener.close()
        raise SatchelError("the upstream is this proxy itself; give the provider's URL")
    proxy = Proxy(engine, lambda caller, body: Way(upstream, caller.scope["raw_path"], engine))
    return LoopbackServer(proxy, listener)
