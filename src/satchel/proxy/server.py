"""Runs the proxy on a loopback port."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Protocol

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send
from uvicorn.protocols.http.h11_impl import H11Protocol

from satchel.engine import Engine, run_retention, warm_up
from satchel.errors import SatchelError
from satchel.proxy.app import Proxy
from satchel.proxy.peer import calling_process, is_own_account

_HOUSEKEEPING_SECONDS = 3_600
_FIRST_HOUSEKEEPING_SECONDS = 30
_CALLER = "satchel.caller"
_NOT_THE_OWNER = {  # in a form that clients of every wire read
    "type": "error",
    "error": {
        "type": "permission_error",
        "message": "Satchel serves only programs that it can tell are its own account's",
    },
}


class OwnerOnlyProtocol(H11Protocol):
    """uvicorn's HTTP, except that another account's connection never reaches the application."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        caller, server = map(transport.get_extra_info, ("peername", "sockname"))
        if not (caller and is_own_account(caller, server)):
            self.app = JSONResponse(_NOT_THE_OWNER, 403)
        self.app_state = {_CALLER: cache(lambda: calling_process(caller, server))}


def process_of(scope: Scope) -> int | None:
    """The id of the process that sent a request; None if it is not found. It may take a while."""
    pid: int | None = scope["state"][_CALLER]()
    return pid


class Application(Protocol):
    @property
    def engine(self) -> Engine:
        """One whose store is to be kept tidy."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None: ...

    async def aclose(self) -> None: ...


class LoopbackServer:
    """At its end, streams get `drain_seconds` to finish. None means as long as they need."""

    def __init__(
        self, app: Application, listener: socket.socket, drain_seconds: int | None = 2
    ) -> None:
        self._app, self._socket = app, listener
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        logging.getLogger("uvicorn").handlers = [logging.NullHandler()]
        self._server = uvicorn.Server(
            uvicorn.Config(
                app,
                interface="asgi3",
                lifespan="off",
                http=OwnerOnlyProtocol,
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                date_header=False,
                timeout_keep_alive=620,
                timeout_graceful_shutdown=drain_seconds,
            )
        )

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
            await self._app.aclose()
            await asyncio.to_thread(run_retention, self._app.engine)

    async def _chores(self) -> None:
        engine = self._app.engine
        await asyncio.to_thread(warm_up, engine.settings)
        await asyncio.sleep(_FIRST_HOUSEKEEPING_SECONDS)
        while True:
            await asyncio.to_thread(run_retention, engine)
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)


class Server(LoopbackServer):
    """One proxy on a port of its own. It listens from the start. Port 0 takes a free one."""

    def __init__(self, proxy: Proxy, port: int) -> None:
        self.proxy = proxy
        for upstream in proxy.upstreams.values():
            upstream.client  # noqa: B018  (a bad certificate file is reported now)
        try:
            listener = socket.create_server(("127.0.0.1", port), backlog=1_024)
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise SatchelError(
                f"cannot listen on port {port}: {reason}; try another --port"
            ) from None
        super().__init__(proxy, listener)
        if any(u.url.port == self.port and u.is_local for u in proxy.upstreams.values()):
            listener.close()
            raise SatchelError("the upstream is this proxy itself; give the provider's URL")
