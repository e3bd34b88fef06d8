"""One request's way to the provider, and its reply's way back."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass, field

import httpx2
from starlette.types import Send

from satchel.engine import Engine, Prepared
from satchel.proxy.upstream import TIMEOUT, Upstream
from satchel.text import jsonio
from satchel.text.jsonio import Json
from satchel.wire.base import ReplyState, Wire
from satchel.wire.http import is_stream, read_whole
from satchel.wire.sse import HOLD_SECONDS as _HOLD_SECONDS
from satchel.wire.sse import Events

Headers = list[tuple[bytes, bytes]]
_ERRAND_SECONDS = 120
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
_OF_THE_BYTES = {b"content-encoding", b"content-length"}


def without(headers: Headers, names: set[bytes]) -> Headers:
    return [(key, value) for key, value in headers if key.lower() not in _HOP_BY_HOP | names]


async def send_error(send: Send, wire: Wire, status: int, message: str) -> None:
    body = jsonio.dumps(wire.error_body(message, status))
    await _send_whole(send, status, [(b"content-type", b"application/json")], body)


async def _send_whole(send: Send, status: int, headers: Headers, body: bytes) -> None:
    length = (b"content-length", b"%d" % len(body))
    await send({"type": "http.response.start", "status": status, "headers": [*headers, length]})
    await send({"type": "http.response.body", "body": body})


@dataclass
class Relay:
    engine: Engine
    upstream: Upstream
    wire: Wire
    method: str
    url: httpx2.URL
    headers: Headers
    raw: bytes
    send: Send
    started: bool = False  # the client has had its first byte
    answered: bool = False  # and its last
    arrived: float = field(default_factory=time.monotonic)

    async def untouched(self) -> None:
        """Bytes in, bytes out."""
        response = None
        try:
            response = await self._open(self.headers, self.raw)
            await self._start(response, set())
            async for chunk in response.aiter_raw():
                await self._write(chunk)
            await self._finish()
        except httpx2.RequestError as error:
            # Once begun, leaving the response unfinished breaks the connection, as it broke here.
            if not self.started:
                await self._unreachable(error)
        finally:
            if response:
                await response.aclose()

    async def managed(self, prepared: Prepared) -> None:
        while prepared.summary_call:
            reply = await self._errand(prepared.summary_call)
            prepared = await asyncio.to_thread(self.engine.resume, prepared, reply)
        try:
            if again := await self._attempt(prepared, may_retry=True):
                await self._attempt(again, may_retry=False)
        except httpx2.RequestError as error:
            await self._unreachable(error)

    async def _errand(self, body: Json) -> ReplyState:
        """A call of the engine's own, with the client's credentials. The client sees none of it."""
        try:
            async with (
                asyncio.timeout(_ERRAND_SECONDS),
                aclosing(await self._post(body)) as response,
            ):
                if not _is_stream(response, body):
                    return read_whole(self.wire, response.status_code, await response.aread())
                events = Events(self.wire)
                events.feed(await response.aread() + b"\n\n")
                return events.progress
        except (httpx2.RequestError, TimeoutError) as error:
            return ReplyState(error=type(error).__name__)

    async def _post(self, body: Json | None) -> httpx2.Response:
        """Sends this body, or with none, the bytes that came."""
        headers = [*without(self.headers, {b"accept-encoding"}), (b"accept-encoding", b"identity")]
        if body is None:
            return await self._open(headers, self.raw)
        return await self._open(without(headers, _OF_THE_BYTES), jsonio.dumps(body))

    async def _attempt(self, prepared: Prepared, may_retry: bool) -> Prepared | None:
        """Answers the client, or gives the request to try instead."""
        async with aclosing(
            await self._post(prepared.body if prepared.changed else None)
        ) as response:
            if _is_stream(response, prepared.body):
                return await self._stream(response, prepared, may_retry)
            body = await response.aread()
        progress = read_whole(self.wire, response.status_code, body)
        if again := await self._settle(prepared, progress, may_retry):
            return again
        headers = without(response.headers.raw, _OF_THE_BYTES)
        await _send_whole(self.send, response.status_code, headers, body)
        return None

    async def _stream(
        self, response: httpx2.Response, prepared: Prepared, may_retry: bool
    ) -> Prepared | None:
        events = Events(self.wire)
        pieces = _pieces(response, events)
        held, recorded = b"", False
        coming = asyncio.ensure_future(anext(pieces, None))
        try:
            release = asyncio.get_running_loop().time() + _HOLD_SECONDS
            while True:
                if not self.started:
                    left = release - asyncio.get_running_loop().time()
                    await asyncio.wait([coming], timeout=max(0, left))
                    if not coming.done():
                        await self._start(response, _OF_THE_BYTES, held)
                piece = await coming
                progress = events.progress
                if events.begun and progress.first_token_seconds is None:
                    progress.first_token_seconds = time.monotonic() - self.arrived
                # Settled before the client sees the end, so that its next request finds it so.
                if not recorded and (
                    piece is None or (progress.finished and (progress.usage or progress.error))
                ):
                    recorded = True
                    again = await self._settle(prepared, progress, may_retry)
                    if again and not self.started:
                        return again
                if self.started:
                    await self._write(piece or b"")
                elif piece is None or events.begun or progress.finished:
                    await self._start(response, _OF_THE_BYTES, held + (piece or b""))
                else:
                    held += piece
                if piece is None:
                    await self._finish()
                    return None
                coming = asyncio.ensure_future(anext(pieces, None))
        finally:
            coming.cancel()
            await asyncio.wait([coming])

    async def _settle(
        self, prepared: Prepared, progress: ReplyState, may_retry: bool
    ) -> Prepared | None:
        if progress.error:
            return (
                await asyncio.to_thread(self.engine.recover, prepared, progress.error)
                if may_retry
                else None
            )
        await asyncio.to_thread(self.engine.record, prepared, progress)
        return None

    async def _open(self, headers: Headers, content: bytes) -> httpx2.Response:
        request = httpx2.Request(
            self.method,
            self.url,
            headers=without(headers, {b"host", b"content-length", b"expect"}),
            content=content,
            extensions={"timeout": TIMEOUT.as_dict()},
        )
        return await self.upstream.client.send(request, stream=True)

    async def _start(
        self, response: httpx2.Response, left_out: set[bytes], first: bytes = b""
    ) -> None:
        self.started = True
        headers = without(response.headers.raw, left_out)
        await self.send(
            {"type": "http.response.start", "status": response.status_code, "headers": headers}
        )
        await self._write(first)

    async def _write(self, chunk: bytes) -> None:
        if chunk:
            await self.send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _finish(self) -> None:
        self.answered = True
        await self.send({"type": "http.response.body"})

    async def _unreachable(self, error: httpx2.RequestError) -> None:
        status = 504 if isinstance(error, httpx2.TimeoutException) else 502
        message = f"Satchel: no complete answer from {self.upstream.name} ({_cause(error)})"
        await send_error(self.send, self.wire, status, message)


def _is_stream(response: httpx2.Response, body: Json) -> bool:
    return is_stream(response.status_code, response.headers.get("content-type"), body)


async def _pieces(response: httpx2.Response, events: Events) -> AsyncIterator[bytes]:
    cause = "the stream ended early"
    try:
        async for chunk in response.aiter_bytes():
            if whole := events.feed(chunk):
                yield whole
    except httpx2.RequestError as error:
        cause = _cause(error)
    yield events.end(cause)


def _cause(error: httpx2.RequestError) -> str:
    return str(error) or type(error).__name__
