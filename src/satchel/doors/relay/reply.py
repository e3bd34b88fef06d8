"""A provider's reply on its way to the caller, which is read as it passes."""

import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import Protocol

import httpx2

from satchel.formats.wire import HOLD_SECONDS, Events, Wire, plan_limits, read_whole, stream_of
from satchel.text.jsonio import Json

_OF_THE_BYTES = (b"content-encoding", b"content-length", b"transfer-encoding")


class NotYetError(Exception):
    """No bytes came in time. They can still be read."""


class Incoming(Protocol):
    """A response whose head has come."""

    response: httpx2.Response

    async def read(self, seconds: float | None) -> bytes:
        """The next decoded bytes; empty at the end. Raises NotYetError after so long."""

    async def close(self) -> None: ...


class RelayedReply:
    """The reply to `body`. `asked_at` is the `time.monotonic()` at which the caller asked."""

    def __init__(self, wire: Wire, body: Json, incoming: Incoming, asked_at: float) -> None:
        self._incoming = incoming
        self._asked_at = asked_at
        self.status = incoming.response.status_code
        stream = stream_of(wire, self.status, incoming.response.headers.get("content-type"), body)
        self._streams = bool(stream)
        self._events = stream or Events(wire)
        self.state = self._events.progress
        self.events_read = 0
        self.on_close = ExitStack()
        self._held = bytearray()
        self._ended = False
        self._settle: Callable[[], Awaitable[None]] | None = None

    @property
    def complete(self) -> bool:
        """Whether the provider has said all that it meant to."""
        return self.state.finished if self._streams else self._ended

    async def hold_opening(self) -> None:
        """Reads as far as a refusal would show: a whole reply, or a stream's first moments."""
        deadline = time.monotonic() + HOLD_SECONDS if self._streams else None
        with suppress(NotYetError):
            while not (self._ended or self._events.begun or self.state.finished):
                await self._hold_next(deadline)

    async def hold_all(self, deadline: float) -> None:
        """Reads to the end, or until this `time.monotonic()`."""
        with suppress(NotYetError):
            while not self._ended and time.monotonic() < deadline:
                await self._hold_next(deadline)

    async def when_over(self, settle: Callable[[], Awaitable[None]]) -> None:
        """Runs `settle` once, before the caller sees the end and can send its next request."""
        self._settle = settle
        await self._settle_if_over()

    def response(self, stream: httpx2.SyncByteStream | httpx2.AsyncByteStream) -> httpx2.Response:
        """The provider's status and headers, around a stream that calls `read` and `aclose`."""
        source = self._incoming.response
        headers = [pair for pair in source.headers.raw if pair[0].lower() not in _OF_THE_BYTES]
        if not self._streams:
            headers.append((b"content-length", b"%d" % len(self._held)))
        return httpx2.Response(
            self.status, headers=headers, stream=stream, extensions=source.extensions
        )

    async def read(self) -> bytes:
        """The next bytes for the caller, in whole events if it is a stream; empty at the end."""
        while not (self._held or self._ended):
            await self._hold_next()
            await self._settle_if_over()
        held = bytes(self._held)
        self._held.clear()
        return held

    async def aclose(self) -> None:
        with self.on_close:
            self._ended = True
            await self._incoming.close()
            await self._settle_if_over()

    async def _hold_next(self, deadline: float | None = None) -> None:
        seconds = None if deadline is None else max(0, deadline - time.monotonic())
        if self._streams:
            self._held += await self._next_events(seconds)
            if self._events.begun and self.state.first_token_seconds is None:
                self.state.first_token_seconds = time.monotonic() - self._asked_at
        elif chunk := await self._incoming.read(seconds):
            self._held += chunk
        else:
            self._ended = True
            self.state = read_whole(self._events.wire, self.status, bytes(self._held))

    async def _next_events(self, seconds: float | None) -> bytes:
        """The next whole events. A stream that stops early ends in an error event of its API."""
        cause = "the stream ended early"
        try:
            if chunk := await self._incoming.read(seconds):
                events = self._events.feed(chunk)
                self.events_read += events.count(b"data:")
                self._ended |= self._events.is_broken
                return events
        except httpx2.RequestError as error:
            cause = str(error) or type(error).__name__
        self._ended = True
        return self._events.end(cause)

    async def _settle_if_over(self) -> None:
        state = self.state
        # A Chat stream gives its usage in an event after the one that finishes the reply.
        is_billed = state.finished and state.usage
        is_over = self._ended or state.error or is_billed
        settle = self._settle
        if settle and is_over:
            self._settle = None
            state.plan_limits = plan_limits(self._incoming.response.headers)
            await settle()
