"""The relay's two edges: httpx2 transports that block, and that await. They decide nothing.

Each sends through an ordinary client, which brings the proxy variables, TLS and pooling.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import httpx2

from satchel.errors import SatchelError
from satchel.library.relay import Network, Relay, Reply, manages

T = TypeVar("T")
C = TypeVar("C", httpx2.Client, httpx2.AsyncClient)
MakeRelay = Callable[[Network, httpx2.Request], Relay]
_LIMITS = httpx2.Limits(max_connections=1_000, max_keepalive_connections=100)  # as in the SDKs


def client(
    kind: type[C], transport: Callable[[MakeRelay, C], Any], relay: MakeRelay, through: C | None
) -> C:
    """With httpx2's own timeout left in place, an SDK applies its usual one instead."""
    if through is None:
        through = kind(limits=_LIMITS, follow_redirects=True)
    elif not isinstance(through, kind):
        raise SatchelError(f"`through` must be an httpx2.{kind.__name__}, not {type(through)}")
    shared = ("timeout", "headers", "params", "cookies", "base_url", "follow_redirects")
    options = {name: getattr(through, name) for name in shared}
    return kind(transport=transport(relay, through), **options)


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never suspends, with no event loop."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        result: T = stop.value
        return result
    raise RuntimeError("a blocking request tried to suspend")


class BlockingTransport(httpx2.BaseTransport):
    def __init__(self, relay: MakeRelay, through: httpx2.Client) -> None:
        self._relay, self._through = relay, through

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        if not manages(request):
            return self._through.send(request, stream=True, follow_redirects=False)
        request.read()
        reply = _finish(self._relay(self, request).run())
        return reply.response(_Outgoing(reply))

    def close(self) -> None:
        self._through.close()

    async def send(self, request: httpx2.Request) -> "_BlockingIncoming":
        return _BlockingIncoming(self._through.send(request, stream=True, follow_redirects=False))

    async def work(self, job: Callable[[], T]) -> T:
        return job()


class _BlockingIncoming:
    def __init__(self, response: httpx2.Response) -> None:
        self.response, self._chunks = response, response.iter_bytes()
        self._coming: Future[bytes] | None = None

    async def read(self) -> bytes:
        coming, self._coming = self._coming, None
        return coming.result() if coming else next(self._chunks, b"")

    async def ready(self, seconds: float) -> bool:
        if not self._coming:
            self._coming = Future()
            # An executor's thread would keep the program from exiting while a provider is silent.
            threading.Thread(target=self._fetch, args=(self._coming,), daemon=True).start()
        return bool(wait([self._coming], seconds).done)

    async def close(self) -> None:
        self.response.close()

    def _fetch(self, coming: Future[bytes]) -> None:
        try:
            coming.set_result(next(self._chunks, b""))
        except BaseException as error:
            coming.set_exception(error)


class AsyncTransport(httpx2.AsyncBaseTransport):
    def __init__(self, relay: MakeRelay, through: httpx2.AsyncClient) -> None:
        self._relay, self._through = relay, through

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if not manages(request):
            return await self._through.send(request, stream=True, follow_redirects=False)
        await request.aread()
        reply = await self._relay(self, request).run()
        return reply.response(_Outgoing(reply))

    async def aclose(self) -> None:
        await self._through.aclose()

    async def send(self, request: httpx2.Request) -> "_AsyncIncoming":
        return _AsyncIncoming(
            await self._through.send(request, stream=True, follow_redirects=False)
        )

    async def work(self, job: Callable[[], T]) -> T:
        return await asyncio.to_thread(job)


class _AsyncIncoming:
    def __init__(self, response: httpx2.Response) -> None:
        self.response, self._chunks = response, response.aiter_bytes()
        self._coming: asyncio.Future[bytes] | None = None

    async def read(self) -> bytes:
        coming, self._coming = self._coming, None
        return await (coming or anext(self._chunks, b""))

    async def ready(self, seconds: float) -> bool:
        self._coming = self._coming or asyncio.ensure_future(anext(self._chunks, b""))
        await asyncio.wait([self._coming], timeout=seconds)
        return self._coming.done()

    async def close(self) -> None:
        if self._coming:
            self._coming.cancel()
            await asyncio.gather(self._coming, return_exceptions=True)
        await self._chunks.aclose()
        await self.response.aclose()


class _Outgoing(httpx2.SyncByteStream, httpx2.AsyncByteStream):
    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: _finish(self._reply.read()), b"")

    def close(self) -> None:
        _finish(self._reply.close())

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await self._reply.read():
            yield chunk

    async def aclose(self) -> None:
        await self._reply.close()
