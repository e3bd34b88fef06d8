"""The one ASGI application: who may call, and a request's way to the relay and back."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

import httpx2
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from satchel.base import settings
from satchel.base.errors import SatchelError
from satchel.doors.relay import (
    TIMEOUT,
    AsyncTransport,
    CannotSignError,
    Door,
    Pauses,
    RefusedError,
    Upstream,
    is_loopback,
    manages,
    own_calls_ended,
    receive_body,
    signature_in,
)
from satchel.engine import Engine, OwnCall, Prepared
from satchel.engine import Request as EngineRequest
from satchel.formats import wire as wires
from satchel.formats.clients import UserChoices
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
_NOT_FOR_THE_PROVIDER = (b"host", b"content-length", b"expect")


@dataclass(frozen=True)
class Way:
    """Where one request goes, and what manages it."""

    upstream: Upstream
    path: bytes  # under the upstream's own
    engine: Engine | None  # with None, it passes through
    user_choices: UserChoices = field(default_factory=UserChoices)
    is_open: Callable[[], bool] = lambda: True  # whether Satchel's own calls may still go this way


class Proxy:
    """An ASGI application. `engine` is one whose store is to be kept tidy.

    `way_for` takes a request and its body, and may block. With no way, it raises RefusedError.
    """

    def __init__(
        self,
        engine: Engine,
        way_for: Callable[[Request, bytes], Way],
        *,
        has_fixed_settings: bool = True,
    ) -> None:
        self.engine = engine
        self.managed_requests = 0
        self._way_for = way_for
        self._pauses = Pauses()
        self._used: set[Upstream] = set()  # they may have connections open
        # Fixed settings may overrule the user's file, but only as that was at the start.
        self._overruled = _switched_off() if has_fixed_settings else set()

    async def aclose(self) -> None:
        self._pauses.end_all()
        if os.environ.get("SATCHEL_EVAL"):  # a note under way must be counted, and kept
            await own_calls_ended()
        for upstream in self._used:
            await upstream.client.aclose()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caller = Request(scope, receive)
        try:
            _check_caller(caller.headers)
            stated_bytes = int(caller.headers.get("content-length", 0))
            body = await receive_body(caller.stream(), stated_bytes)
            way = await asyncio.to_thread(self._way_for, caller, body)
            request = _outgoing(caller, way, body)
            # The last message is sent out here, since it too would look like a hang-up.
            if await _unless_hung_up(receive, self._forward(way, request, send)):
                await send({"type": "http.response.body"})
        except RefusedError as refusal:
            await _error_response(caller, refusal)(scope, receive, send)
        except ClientDisconnect:
            pass

    def _door(self, way: Way, engine: Engine) -> Door:
        def prepare(request: EngineRequest) -> Prepared:
            return engine.prepare(replace(request, user_choices=way.user_choices))

        def still_wants(call: OwnCall) -> bool:
            switch = "summary_model" if call.is_note else "keep_alive"
            return way.is_open() and switch not in _switched_off() - self._overruled

        return Door(
            engine,
            prepare,
            way.upstream.name,
            refuses_oversize=True,
            pauses=self._pauses,
            still_wants=still_wants,
            signer=way.upstream.signer,
        )

    async def _forward(self, way: Way, request: httpx2.Request, send: Send) -> bool:
        """Whether all of the provider's response came. It is sent on to the client meanwhile."""
        upstream = way.upstream
        self._used.add(upstream)
        try:
            if upstream.signer and signature_in(request.headers):  # it was signed for this proxy
                await asyncio.to_thread(upstream.signer.sign, request)
            if way.engine and manages(request):
                self.managed_requests += 1
                transport = AsyncTransport(self._door(way, way.engine), upstream.client)
                response = await transport.handle_async_request(request)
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


def _switched_off() -> set[str]:
    """The switches for Satchel's own calls that are off in the user's file; all, if broken."""
    try:
        now = settings.load(None).settings
    except SatchelError:
        return {"keep_alive", "summary_model"}
    switches = {"keep_alive": now.cache.keep_alive, "summary_model": now.context.summary_model}
    return {name for name, value in switches.items() if value == "off"}


def _outgoing(caller: Request, way: Way, body: bytes) -> httpx2.Request:
    not_served = RefusedError(400, "the request's path is not one that this proxy serves")
    if not way.path.startswith(b"/"):
        raise not_served
    try:
        url = way.upstream.target(way.path, caller.scope["query_string"])
    except (httpx2.InvalidURL, UnicodeError):
        raise not_served from None
    return httpx2.Request(
        caller.method,
        url,
        headers=_passed_on(caller.scope["headers"], *_NOT_FOR_THE_PROVIDER),
        content=body,
        extensions={"timeout": TIMEOUT.as_dict()},
    )


async def _unless_hung_up(receive: Receive, job: Awaitable[bool]) -> bool:
    """The job's result, or False if the client went first. The body must have been read."""
    work = asyncio.ensure_future(job)
    hang_up = asyncio.ensure_future(receive())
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


def _error_response(caller: Request, refusal: RefusedError) -> Response:
    """An error of the proxy's own, in the form of the API that the client speaks."""
    endpoint = wires.endpoint_at(caller.scope["path"]) if caller.method == "POST" else None
    usual = "messages" if "anthropic-version" in caller.headers else "chat"
    wire = endpoint.wire if endpoint else wires.WIRES[usual]
    body = jsonio.dumps(wire.error_body(str(refusal), refusal.status))
    return Response(body, refusal.status, media_type="application/json")


def _check_caller(headers: Headers) -> None:
    """A web page can reach loopback too, but it cannot hide its own name."""
    host = headers.get("host", "")
    try:
        local = is_loopback(urlsplit(f"//{host}").hostname or "") and "@" not in host
    except ValueError:
        local = False
    has_foreign_origin = headers.get("origin") not in (None, f"http://{host}")
    is_from_other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_from_page = has_foreign_origin or is_from_other_site
    if is_from_page or not local:
        raise RefusedError(
            403, "this proxy serves programs on this machine, not other hosts or pages"
        )
    if headers.get("upgrade", "").lower() == "websocket":
        raise RefusedError(426, "WebSocket is not served; use HTTP")
