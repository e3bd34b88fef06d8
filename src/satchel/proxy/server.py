"""Runs the proxy on a loopback port."""

import asyncio
import logging
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import uvicorn
from starlette.responses import JSONResponse
from uvicorn.protocols.http.h11_impl import H11Protocol

from satchel.engine import run_retention, warm_up
from satchel.errors import SatchelError
from satchel.proxy.app import Proxy
from satchel.proxy.peer import is_own_account

_HOUSEKEEPING_SECONDS = 3_600
_FIRST_HOUSEKEEPING_SECONDS = 30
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


class Server:
    """Listens from the moment that it is made. Port 0 takes a free one."""

    def __init__(self, proxy: Proxy, port: int) -> None:
        self.proxy = proxy
        for upstream in proxy.upstreams.values():
            upstream.client  # noqa: B018  (a bad certificate file is reported now)
        try:
            self._socket = socket.create_server(("127.0.0.1", port), backlog=1_024)
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise SatchelError(
                f"cannot listen on port {port}: {reason}; try another --port"
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        if any(u.url.port == self.port and u.is_local for u in proxy.upstreams.values()):
            self._socket.close()
            raise SatchelError("the upstream is this proxy itself; give the provider's URL")
        logging.getLogger("uvicorn").handlers = [logging.NullHandler()]
        self._server = uvicorn.Server(
            uvicorn.Config(
                proxy,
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
                timeout_graceful_shutdown=2,
            )
        )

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
            self.proxy.pauses.end_all()
            for upstream in self.proxy.upstreams.values():
                await upstream.client.aclose()
            await asyncio.to_thread(run_retention, self.proxy.engine)

    async def _chores(self) -> None:
        engine = self.proxy.engine
        await asyncio.to_thread(warm_up, engine.settings)
        await asyncio.sleep(_FIRST_HOUSEKEEPING_SECONDS)
        while True:
            await asyncio.to_thread(run_retention, engine)
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
