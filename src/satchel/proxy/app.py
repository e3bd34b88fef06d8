"""The proxy's front: who may call, where a request goes, and whether it is managed."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import httpx2
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.requests import Request as HttpRequest
from starlette.types import Receive, Scope, Send

from satchel import wire as wires
from satchel.clients.profile import client_of
from satchel.engine import Engine, Prepared, Request
from satchel.proxy import bodies
from satchel.proxy.bodies import RefusedError
from satchel.proxy.relay import Relay, send_error
from satchel.proxy.upstream import Upstream, is_loopback
from satchel.wire.http import keys_in


class Proxy:
    """An ASGI application. `upstreams` maps a path prefix, which may be empty, to its provider."""

    def __init__(
        self,
        engine: Engine,
        upstreams: Mapping[str, Upstream],
        manages: Callable[[Headers], bool] = lambda headers: True,
    ) -> None:
        self.engine, self.upstreams, self.manages = engine, upstreams, manages
        self.managed_requests = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HttpRequest(scope, receive)
        route = wires.route(scope["path"]) if request.method == "POST" else None
        usual = "messages" if "anthropic-version" in request.headers else "chat"
        wire = route[0] if route else wires.WIRES[usual]
        try:
            _check_caller(request.headers)
            upstream, url = self._destination(scope)
            raw = await bodies.receive(request)
            relay = Relay(
                self.engine, upstream, wire, request.method, url, scope["headers"], raw, send
            )
            side = route[1] if route and self.manages(request.headers) else None
            work = asyncio.ensure_future(self._serve(relay, request.headers, side))
            # With the body read, the next message says that the client has gone or been answered.
            hang_up = asyncio.ensure_future(receive())
            try:
                await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
            finally:
                hang_up.cancel()
                if not relay.answered:
                    work.cancel()
                with suppress(asyncio.CancelledError):
                    await work
        except RefusedError as refusal:
            await send_error(send, wire, refusal.status, str(refusal))
        except ClientDisconnect:
            pass

    async def _serve(self, relay: Relay, headers: Headers, side: bool | None) -> None:
        prepared = None
        if side is not None:
            self.managed_requests += 1
            prepared = await asyncio.to_thread(self._prepare, relay, headers, side)
        await (relay.managed(prepared) if prepared else relay.untouched())

    def _prepare(self, relay: Relay, headers: Headers, side: bool) -> Prepared | None:
        body = bodies.parse(relay.raw, headers.get("content-encoding", ""))
        if not isinstance(body, dict):
            return None
        client = client_of(headers)
        request = Request(
            relay.wire,
            body,
            time.time(),
            client.conversation_label(headers),
            keys_in(headers.items()),
            side,
            relay.upstream.name,
            frozen=True,
            runs_errands=True,
            client=client,
            aside=client.asks_aside(headers),
        )
        return self.engine.prepare(request)

    def _destination(self, scope: Scope) -> tuple[Upstream, httpx2.URL]:
        path: bytes = scope["raw_path"]
        for prefix, upstream in self.upstreams.items():
            if (path + b"/").startswith(f"{prefix}/".encode()):
                with suppress(httpx2.InvalidURL, UnicodeError):
                    return upstream, upstream.target(
                        path[len(prefix) :] or b"/", scope["query_string"]
                    )
        raise RefusedError(400, "the request's path is not one that this proxy serves")


def _check_caller(headers: Headers) -> None:
    """A web page can reach loopback too, but it cannot hide its own name."""
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
    except ValueError:
        local = False
    foreign = headers.get("origin") not in (None, f"http://{host}")
    if not local or foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise RefusedError(
            403, "this proxy serves programs on this machine, not other hosts or pages"
        )
    if headers.get("upgrade", "").lower() == "websocket":
        raise RefusedError(426, "WebSocket is not served; use HTTP")
