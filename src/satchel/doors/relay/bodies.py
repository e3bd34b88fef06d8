"""Reads a request's body within bounds."""

import io
import zlib
from collections.abc import AsyncIterable, Callable, Iterator
from itertools import accumulate
from typing import Any

import zstandard

from satchel.text import jsonio

MAX_BYTES = 128 * 2**20
_CHUNK = 4 * 2**20
_ZLIB_OR_GZIP = 32 + zlib.MAX_WBITS


class RefusedError(Exception):
    """A request that Satchel itself answers with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Satchel: {message}")
        self.status = status


def _too_large() -> RefusedError:
    return RefusedError(413, f"the request body is over the limit of {MAX_BYTES >> 20} MB")


async def receive_body(chunks: AsyncIterable[bytes], stated_bytes: int) -> bytes:
    if stated_bytes > MAX_BYTES:
        raise _too_large()
    body = io.BytesIO()
    async for chunk in chunks:
        if body.tell() + len(chunk) > MAX_BYTES:
            raise _too_large()
        body.write(chunk)
    return body.getvalue()


def parse_body(raw: bytes, encoding: str, loads: Callable[[bytes], Any] = jsonio.loads) -> Any:
    """The body's JSON, or None if it is not JSON in an encoding that we know."""
    try:
        return loads(_unpack(raw, encoding.strip().lower()))
    except jsonio.TooDeepError as error:
        raise RefusedError(400, str(error)) from None
    except (ValueError, zlib.error, zstandard.ZstdError):
        return None


def _unpack(raw: bytes, encoding: str) -> bytes:
    """The body, unpacked. It is measured first, so that a huge one is never held whole."""
    if encoding not in ("zstd", "gzip", "deflate"):
        return raw
    if any(size > MAX_BYTES for size in accumulate(map(len, _chunks(raw, encoding)))):
        raise _too_large()
    return b"".join(_chunks(raw, encoding))


def _chunks(raw: bytes, encoding: str) -> Iterator[bytes]:
    if encoding == "zstd":
        reader = zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
        yield from iter(lambda: reader.read(_CHUNK), b"")
        return
    unpacker = zlib.decompressobj(_ZLIB_OR_GZIP)
    while chunk := unpacker.decompress(raw, _CHUNK):
        yield chunk
        raw = unpacker.unconsumed_tail
