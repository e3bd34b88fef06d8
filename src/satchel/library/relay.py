"""One HTTP request's way through the engine to the provider, and its reply's way back.

This module does no I/O. It awaits a `Network`, and since the blocking one never suspends, the
same coroutines serve both kinds of client.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, TypeVar

import httpx2

from satchel import wire as wires
from satchel.clients.profile import client_of
from satchel.engine import Engine, Prepared, Request
from satchel.text import jsonio
from satchel.text.jsonio import Json
from satchel.wire.base import ReplyState, Wire
from satchel.wire.http import is_stream, keys_in, read_whole
from satchel.wire.sse import HOLD_SECONDS, Events

T = TypeVar("T")
_OF_THE_BYTES = (b"content-encoding", b"content-length", b"transfer-encoding")


class Incoming(Protocol):
    """A reply whose head has come."""

    response: httpx2.Response

    async def read(self) -> bytes:
        """The next decoded bytes; empty at the end."""

    async def ready(self, seconds: float) -> bool:
        """Waits so long at most, and says whether `read` would return at once."""

    async def close(self) -> None: ...


class Network(Protocol):
    async def send(self, request: httpx2.Request) -> Incoming: ...

    async def work(self, job: Callable[[], T]) -> T:
        """Runs a call of the engine where it holds up nothing else."""


def manages(request: httpx2.Request) -> bool:
    signed = request.headers.get("authorization", "").startswith("AWS4-")  # over its very bytes
    return request.method == "POST" and not signed and wires.route(request.url.path) is not None


class Reply:
    """A reply on its way to the caller, which is recorded as it passes."""

    def __init__(self, relay: "Relay", prepared: Prepared, incoming: Incoming) -> None:
        self._relay, self._prepared, self._incoming = relay, prepared, incoming
        self._events = Events(prepared.request.wire)
        self.progress = self._events.progress
        self._held, self._ended, self._recorded = b"", False, False

    def response(self, stream: httpx2.SyncByteStream | httpx2.AsyncByteStream) -> httpx2.Response:
        source = self._incoming.response
        headers = [pair for pair in source.headers.raw if pair[0].lower() not in _OF_THE_BYTES]
        return httpx2.Response(
            source.status_code, headers=headers, stream=stream, extensions=source.extensions
        )

    async def open(self) -> None:
        """Reads as far as a refusal would show: a whole reply, or a stream's opening."""
        if not _streams(self._incoming, self._prepared.body):
            self._held, self._ended = await _rest(self._incoming), True
            status = self._incoming.response.status_code
            self.progress = read_whole(self._events.wire, status, self._held)
            await self._record()
            return
        release = time.monotonic() + HOLD_SECONDS
        while not (self._ended or self._events.begun or self.progress.finished):
            if not await self._incoming.ready(max(0, release - time.monotonic())):
                return
            self._held += await self._next()

    async def read(self) -> bytes:
        held, self._held = self._held, b""
        return held or (b"" if self._ended else await self._next())

    async def close(self) -> None:
        await self._incoming.close()
        if self.progress.finished:
            await self._record()

    async def _next(self) -> bytes:
        chunk, progress = await self._incoming.read(), self.progress
        self._ended = not chunk
        self._events.feed(chunk or b"\n\n")
        if self._events.begun and progress.first_token_seconds is None:
            progress.first_token_seconds = time.monotonic() - self._relay.arrived
        # Recorded before the caller sees the end, so that its next request finds it so.
        if progress.finished and (progress.usage or self._ended):
            await self._record()
        return chunk

    async def _record(self) -> None:
        if not (self._recorded or self.progress.error):
            self._recorded = True
            record = self._relay.engine.record
            await self._relay.network.work(lambda: record(self._prepared, self.progress))


class Relay:
    """For a request that `manages` accepts, and whose body has been read."""

    def __init__(
        self,
        engine: Engine,
        prepare: Callable[[Request], Prepared],
        network: Network,
        request: httpx2.Request,
    ) -> None:
        self.engine, self.network, self.arrived = engine, network, time.monotonic()
        self._prepare, self._request = prepare, request

    async def run(self) -> Reply:
        prepared = await self.network.work(self._prepared)
        while prepared.summary_call:
            prepared = await self._after_errand(prepared, prepared.summary_call)
        reply = await self._attempt(prepared)
        if not (error := reply.progress.error):
            return reply
        try:
            again = await self.network.work(lambda: self.engine.recover(prepared, error))
        except BaseException:
            await reply.close()
            raise
        if not again:
            return reply
        await reply.close()
        return await self._attempt(again)

    def _prepared(self) -> Prepared:
        url, route = self._request.url, wires.route(self._request.url.path)
        assert route
        request = Request(
            route[0],
            {},
            time.time(),
            secrets=keys_in(self._request.headers.multi_items()),
            side=route[1],
            provider=f"{url.scheme}://{url.netloc.decode()}",
            runs_errands=True,
            client=client_of(self._request.headers),
        )
        try:
            body = jsonio.loads(self._request.content)
        except ValueError:
            body = None
        if not isinstance(body, dict):
            return Prepared(request, request.body)
        return self._prepare(replace(request, body=body))

    async def _attempt(self, prepared: Prepared) -> Reply:
        incoming = await self._post(prepared.body if prepared.changed else None)
        reply = Reply(self, prepared, incoming)
        try:
            await reply.open()
        except BaseException:
            await incoming.close()
            raise
        return reply

    async def _after_errand(self, prepared: Prepared, errand: Json) -> Prepared:
        """A call of the engine's own, with the caller's credentials. The caller sees none of it."""
        try:
            progress = await self._errand(prepared.request.wire, errand)
        except httpx2.RequestError as error:
            progress = ReplyState(error=type(error).__name__)
        return await self.network.work(lambda: self.engine.resume(prepared, progress))

    async def _errand(self, wire: Wire, body: Json) -> ReplyState:
        incoming = await self._post(body, b"idempotency-key")
        try:
            content = await _rest(incoming)
        finally:
            await incoming.close()
        if not _streams(incoming, body):
            return read_whole(wire, incoming.response.status_code, content)
        events = Events(wire)
        events.feed(content + b"\n\n")
        return events.progress

    async def _post(self, body: Json | None, *left_out: bytes) -> Incoming:
        """Sends this body, or with none, the request that came."""
        request = self._request
        if body is not None:
            unwanted = (*_OF_THE_BYTES, *left_out)
            request = httpx2.Request(
                request.method,
                request.url,
                headers=[pair for pair in request.headers.raw if pair[0].lower() not in unwanted],
                content=await self.network.work(lambda: jsonio.dumps(body)),
                extensions=request.extensions,
            )
        return await self.network.send(request)


def _streams(incoming: Incoming, body: Json) -> bool:
    response = incoming.response
    return is_stream(response.status_code, response.headers.get("content-type"), body)


async def _rest(incoming: Incoming) -> bytes:
    chunks = []
    while chunk := await incoming.read():
        chunks.append(chunk)
    return b"".join(chunks)
