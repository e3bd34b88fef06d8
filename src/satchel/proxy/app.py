"""The proxy's front: who may call, where a request goes, and ASGI to and from the relay."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import httpx2
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from satchel import wire as wires
from satchel.clients import UserChoices
from satchel.engine import Engine, Prepared
from satchel.engine import Request as EngineRequest
from satchel.relay import (
    TIMEOUT,
    AsyncTransport,
    CannotSignError,
    Door,
    Pauses,
    RefusedError,
    Upstream,
    bodies,
    is_loopback,
    manages,
    signature_in,
)
from satchel.text import jsonio

_HOP_BY_HOP = {
    b"connection",
    b"keep-alive",
    b"proxy-authorization",
    b"proxy-connection",
    b"te",
    b"trailer",
    b"transfer-encoding",
    b"upgrade",
}


class Proxy:
    """An ASGI application. `upstreams` maps a path prefix, which may be empty, to its provider."""

    def __init__(
        self,
        engine: Engine,
        upstreams: Mapping[str, Upstream],
        manages: Callable[[Headers], bool] = lambda headers: True,
        user_choices: UserChoices | None = None,
    ) -> None:
        self.engine, self.upstreams, self.manages = engine, upstreams, manages
        self.managed_requests = 0
        self.pauses = Pauses()
        self._user_choices = user_choices or UserChoices()

    def _prepare(self, request: EngineRequest) -> Prepared:
        return self.engine.prepare(replace(request, user_choices=self._user_choices))

    async def aclose(self) -> None:
        self.pauses.end_all()
        for upstream in self.upstreams.values():
            await upstream.client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = Request(scope, receive)
        try:
            check_caller(caller.headers)
            upstream, url = self._destination(scope)
            stated_bytes = int(caller.headers.get("content-length", 0))
            request = httpx2.Request(
                caller.method,
                url,
                headers=_passed_on(scope["headers"], b"host", b"content-length", b"expect"),
                content=await bodies.receive(caller.stream(), stated_bytes),
                extensions={"timeout": TIMEOUT.as_dict()},
            )
            # The last message is sent out here, since it too would look like a hang-up.
            if await _unless_hung_up(receive, self._forward(caller, upstream, request, send)):
                await send({"type": "http.response.body"})
        except RefusedError as refusal:
            await error_response(caller, refusal)(scope, receive, send)
        except ClientDisconnect:
            pass

    async def _forward(
        self, caller: Request, upstream: Upstream, request: httpx2.Request, send: Send
    ) -> bool:
        """Sends the client the provider's response, and says whether all of it came."""
        try:
            if upstream.signer and signature_in(request.headers):  # it was signed for this proxy
                await asyncio.to_thread(upstream.signer.sign, request)
            if manages(request) and self.manages(caller.headers):
                self.managed_requests += 1
                door = Door(
                    self.engine,
                    self._prepare,
                    upstream.name,
                    refuses_oversize=True,
                    pauses=self.pauses,
                    signer=upstream.signer,
                )
                response = await AsyncTransport(door, upstream.client).handle_async_request(request)
            else:
                response = await upstream.client.send(request, stream=True)
        except CannotSignError as reason:
            cure = f"Mend that, or point the client at {upstream.name} itself"
            raise RefusedError(403, f"cannot sign this request: {reason}. {cure}") from None
        except httpx2.RequestError as error:
            status = 504 if isinstance(error, httpx2.TimeoutException) else 502
            cause = str(error) or type(error).__name__
            raise RefusedError(
                status, f"no complete answer from {upstream.name} ({cause})"
            ) from None
        async with aclosing(response):
            head = {"status": response.status_code, "headers": _passed_on(response.headers.raw)}
            await send({"type": "http.response.start", **head})
            try:
                async for chunk in response.aiter_raw():
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
            except httpx2.RequestError:
                return False  # an unfinished response breaks the connection, as it broke here
        return True

    def _destination(self, scope: Scope) -> tuple[Upstream, httpx2.URL]:
        path: bytes = scope["raw_path"]
        for prefix, upstream in self.upstreams.items():
            if (path + b"/").startswith(f"{prefix}/".encode()):
                with suppress(httpx2.InvalidURL, UnicodeError):
                    return upstream, upstream.target(
                        path[len(prefix) :] or b"/", scope["query_string"]
                    )
        raise RefusedError(400, "the request's path is not one that this proxy serves")


async def _unless_hung_up(receive: Receive, job: Awaitable[bool]) -> bool:
    """The job's result, or False if the client went first. The body must have been read."""
    work, hang_up = asyncio.ensure_future(job), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([work, hang_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hang_up.cancel()
        if not work.done():
            work.cancel()
            await asyncio.wait([work])
    return not work.cancelled() and work.result()


def _passed_on(
    headers: Iterable[tuple[bytes, bytes]], *left_out: bytes
) -> list[tuple[bytes, bytes]]:
    unwanted = _HOP_BY_HOP.union(left_out)
    return [(name, value) for name, value in headers if name.lower() not in unwanted]


def error_response(caller: Request, refusal: RefusedError) -> Response:
    """An error of the proxy's own, in the form of the API that the client speaks."""
    endpoint = wires.endpoint_at(caller.scope["path"]) if caller.method == "POST" else None
    usual = "messages" if "anthropic-version" in caller.headers else "chat"
    wire = endpoint.wire if endpoint else wires.WIRES[usual]
    body = jsonio.dumps(wire.error_body(str(refusal), refusal.status))
    return Response(body, refusal.status, media_type="application/json")


def check_caller(headers: Headers) -> None:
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
