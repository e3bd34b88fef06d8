"""The relay's two edges: httpx2 transports that block, and that await. They decide nothing.

Each sends through an ordinary client, which brings the proxy variables, TLS and pooling.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, TypeVar

import httpx2

from satchel.base.errors import SatchelError
from satchel.doors.relay.pauses import Timer
from satchel.doors.relay.relay import Door, Relay, manages
from satchel.doors.relay.reply import NotYetError, RelayedReply
from satchel.engine import TryAgainError
from satchel.text import jsonio

_RETRY_SECONDS = 3  # an SDK's two retries then outlast the rest that a slow store is given
T = TypeVar("T")
C = TypeVar("C", httpx2.Client, httpx2.AsyncClient)
_LIMITS = httpx2.Limits(max_connections=1_000, max_keepalive_connections=100)  # as in the SDKs
_RUNNING: set[asyncio.Task[object]] = set()  # the loop holds a task only weakly


async def own_calls_ended() -> None:
    """Waits for the calls of Satchel's own that have begun in this event loop."""
    if begun := _RUNNING & asyncio.all_tasks():
        await asyncio.wait(begun)


def managed_client(kind: type[C], door: Door, through: C | None) -> C:
    """A client of that kind, which sends with `through`, or else with a new client."""
    if through is None:  # an SDK replaces the default timeout with its own
        through = kind(limits=_LIMITS, follow_redirects=True)
    elif not isinstance(through, kind):
        raise SatchelError(f"`through` must be an httpx2.{kind.__name__}, not {type(through)}")
    shared = ("timeout", "headers", "params", "cookies", "base_url", "follow_redirects")
    options = {name: getattr(through, name) for name in shared}
    transport: Any = BlockingTransport if kind is httpx2.Client else AsyncTransport
    return kind(transport=transport(door, through), **options)


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends, run with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("a blocking request tried to suspend")


async def _relayed(relay: Relay) -> httpx2.Response | None:
    """The response for the caller. None if nothing went, and the request is to go as it came."""
    try:
        reply = await relay.run()
    except TryAgainError as error:
        headers = {"content-type": "application/json", "retry-after": str(_RETRY_SECONDS)}
        stream = httpx2.ByteStream(jsonio.dumps(error.body))
        return httpx2.Response(error.status, headers=headers, stream=stream)
    return reply.response(_Outgoing(reply)) if reply else None


class BlockingTransport(httpx2.BaseTransport):
    def __init__(self, door: Door, through: httpx2.Client) -> None:
        self._door = door
        self._through = through

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if manages(request):
            request.read()
            if response := _finish(_relayed(Relay(self._door, self, request))):
                return response
        return self._through.send(request, stream=True, follow_redirects=False)

    def close(self) -> None:
        self._door.pauses.end_all()
        self._through.close()

    async def send(self, request: httpx2.Request) -> "_BlockingIncoming":
        return _BlockingIncoming(self._through.send(request, stream=True, follow_redirects=False))

    async def work(self, job: Callable[[], T]) -> T:
        return job()

    def later(self, seconds: float, job: Callable[[], Coroutine[Any, Any, object]]) -> Timer:
        timer = threading.Timer(seconds, lambda: _finish(job()))
        timer.daemon = True
        timer.start()
        return timer


class _BlockingIncoming:
    def __init__(self, response: httpx2.Response) -> None:
        self.response = response
        self._chunks = response.iter_bytes()
        self._coming: Future[bytes] | None = None

    async def read(self, seconds: float | None) -> bytes:
        if not self._coming:
            if seconds is None:
                return next(self._chunks, b"")
            self._coming = Future()
            # An executor's thread would keep the program from exiting while a provider is silent.
            threading.Thread(target=self._fetch, args=(self._coming,), daemon=True).start()
        if not wait([self._coming], seconds).done:
            raise NotYetError
        chunk = self._coming.result()
        self._coming = None
        return chunk

    async def close(self) -> None:
        self.response.close()

    def _fetch(self, coming: Future[bytes]) -> None:
        try:
            coming.set_result(next(self._chunks, b""))
        except BaseException as error:
            coming.set_exception(error)


class AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self, door: Door, through: httpx2.AsyncClient) -> None:
        self._door = door
        self._through = through

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if manages(request):
            await request.aread()
            if response := await _relayed(Relay(self._door, self, request)):
                return response
        return await self._through.send(request, stream=True, follow_redirects=False)

    async def aclose(self) -> None:
        self._door.pauses.end_all()
        await self._through.aclose()

    async def send(self, request: httpx2.Request) -> "_AsyncIncoming":
        return _AsyncIncoming(
            await self._through.send(request, stream=True, follow_redirects=False)
        )

    async def work(self, job: Callable[[], T]) -> T:
        return await asyncio.to_thread(job)

    def later(self, seconds: float, job: Callable[[], Coroutine[Any, Any, object]]) -> Timer:
        return _AsyncTimer(seconds, job)


class _AsyncTimer:
    """Any thread may cancel it. A job that has begun runs to its end, so that it is billed."""

    def __init__(self, seconds: float, job: Callable[[], Coroutine[Any, Any, object]]) -> None:
        self._loop = asyncio.get_running_loop()
        self._handle = self._loop.call_later(seconds, self._begin, job)

    def _begin(self, job: Callable[[], Coroutine[Any, Any, object]]) -> None:
        task = self._loop.create_task(job())
        _RUNNING.add(task)
        task.add_done_callback(_RUNNING.discard)

    def cancel(self) -> None:
        with suppress(RuntimeError):  # the loop has closed, and the timer with it
            self._loop.call_soon_threadsafe(self._handle.cancel)


class _AsyncIncoming:
    def __init__(self, response: httpx2.Response) -> None:
        self.response = response
        self._chunks = response.aiter_bytes()
        self._coming: asyncio.Future[bytes] | None = None

    async def read(self, seconds: float | None) -> bytes:
        if not self._coming:
            if seconds is None:
                return await anext(self._chunks, b"")
            self._coming = asyncio.ensure_future(anext(self._chunks, b""))
        await asyncio.wait([self._coming], timeout=seconds)
        if not self._coming.done():
            raise NotYetError
        chunk = self._coming.result()
        self._coming = None
        return chunk

    async def close(self) -> None:
        if self._coming:
            self._coming.cancel()
            await asyncio.gather(self._coming, return_exceptions=True)
        await self._chunks.aclose()
        await self.response.aclose()


class _Outgoing(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, reply: RelayedReply) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: _finish(self._reply.read()), b"")

    def close(self) -> None:
        _finish(self._reply.aclose())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self._reply.read():
            yield chunk

    async def aclose(self) -> None:
        await self._reply.aclose()
