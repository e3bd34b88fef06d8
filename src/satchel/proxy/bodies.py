"""Reads a request's body within bounds."""

import gzip
import io
import zlib
from typing import Any

import zstandard
from starlette.requests import Request

from satchel.text import jsonio

MAX_BYTES = 128 * 2**20


class RefusedError(Exception):
    """A request that Satchel itself will not take."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"Satchel: {message}")
        self.status = status


def _too_large() -> RefusedError:
    return RefusedError(413, f"the request body is over the limit of {MAX_BYTES >> 20} MB")


async def receive(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > MAX_BYTES:
        raise _too_large()
    body = io.BytesIO()
    async for chunk in request.stream():
        if body.tell() + len(chunk) > MAX_BYTES:
            raise _too_large()
        body.write(chunk)
    return body.getvalue()


def parse(raw: bytes, encoding: str) -> Any:
    """The body's JSON, or None if it is not JSON in an encoding that we know."""
    try:
        plain = _unpack(raw, encoding.strip().lower())
        if len(plain) > MAX_BYTES:
            raise _too_large()
        return jsonio.loads(plain)
    except jsonio.TooDeepError as error:
        raise RefusedError(400, str(error)) from None
    except (ValueError, OSError, EOFError, zlib.error, zstandard.ZstdError):
        return None


def _unpack(raw: bytes, encoding: str) -> bytes:
    if encoding == "zstd":
        reader = zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
        return reader.read(MAX_BYTES + 1)
    if encoding == "gzip":
        return gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MAX_BYTES + 1)
    if encoding == "deflate":
        return zlib.decompressobj().decompress(raw, MAX_BYTES + 1)
    return raw
