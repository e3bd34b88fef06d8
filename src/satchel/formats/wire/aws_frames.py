"""Follows AWS's binary event stream, in which Bedrock sends a reply's events, without changing it.

A frame is its whole length, its headers' length, a checksum of those two, the headers, a payload
and a checksum of all that. botocore could read one, but a bearer token needs no botocore.
"""

import base64
import struct
from collections.abc import Iterator
from contextlib import suppress
from zlib import crc32

from satchel.formats.wire.sse import UNKNOWN_SHAPE, Events
from satchel.text import jsonio

CONTENT_TYPE = "vnd.amazon.eventstream"
MAX_FRAME_BYTES = 25 * 2**20  # AWS allows a payload of 24 MB
_PRELUDE = struct.Struct("!III")
_CHECKSUM = struct.Struct("!I")
_VALUE_LENGTH = struct.Struct("!H")
_TEXT = 7
_FIXED_VALUE_BYTES = {0: 0, 1: 0, 2: 1, 3: 2, 4: 4, 5: 8, 8: 8, 9: 16}  # by the value's type
_TYPES_WITH_A_LENGTH = (6, _TEXT)


class _BadFrameError(Exception):
    pass


class AwsFrames(Events):
    """Whole frames come out. A bad one ends the stream, with an error in its place."""

    def feed(self, chunk: bytes) -> bytes:
        self._partial += chunk
        whole = bytearray()
        try:
            while frame := self._take_frame():
                self._note_frame(frame)
                whole += frame
        except _BadFrameError as error:
            self.is_broken = True
            whole += self.end(f"its event stream has a frame {error}")
        return bytes(whole)

    def end(self, cause: str) -> bytes:
        if self.progress.finished:
            return b""
        headers = {
            ":message-type": "exception",
            ":exception-type": "internalServerException",
            ":content-type": "application/json",
        }
        return _frame(headers, jsonio.dumps({"message": self.cut_off(cause)}))

    def _take_frame(self) -> bytes:
        """The next frame. Empty until all of it has come."""
        if len(self._partial) < _PRELUDE.size:
            return b""
        length, header_bytes, checksum = _PRELUDE.unpack_from(self._partial)
        if crc32(self._partial[: _PRELUDE.size - _CHECKSUM.size]) != checksum:
            raise _BadFrameError("whose length fails its checksum")
        if length > MAX_FRAME_BYTES:
            raise _BadFrameError(f"over the limit of {MAX_FRAME_BYTES >> 20} MB")
        if length < _PRELUDE.size + header_bytes + _CHECKSUM.size:
            raise _BadFrameError("too short for its headers")
        if len(self._partial) < length:
            return b""
        frame = bytes(self._partial[:length])
        del self._partial[:length]
        if frame != _with_checksum(frame[: -_CHECKSUM.size]):
            raise _BadFrameError("that fails its checksum")
        return frame

    def _note_frame(self, frame: bytes) -> None:
        payload_at = _PRELUDE.size + _PRELUDE.unpack_from(frame)[1]
        try:
            headers = dict(_text_headers(frame[_PRELUDE.size : payload_at]))
        except (ValueError, IndexError, struct.error):
            raise _BadFrameError("with unreadable headers") from None
        payload = frame[payload_at : -_CHECKSUM.size]
        if headers.get(":message-type") in ("exception", "error"):
            kind = headers.get(":exception-type") or headers.get(":error-code")
            words = headers.get(":error-message") or payload.decode(errors="replace")
            self.progress.fail(f"{kind}: {words}")
            return
        with suppress(*UNKNOWN_SHAPE):
            self._note_data(base64.b64decode(jsonio.loads(payload)["bytes"]))


def _text_headers(raw: bytes) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(raw):
        type_at = at + 1 + raw[at]
        name = raw[at + 1 : type_at]
        kind = raw[type_at]
        at = type_at + 1
        if kind in _TYPES_WITH_A_LENGTH:
            size = _VALUE_LENGTH.unpack_from(raw, at)[0]
            at += _VALUE_LENGTH.size
        elif kind in _FIXED_VALUE_BYTES:
            size = _FIXED_VALUE_BYTES[kind]
        else:
            raise ValueError("a value of an unknown type")
        if at + size > len(raw):
            raise ValueError("a value that runs past the headers")
        if kind == _TEXT:
            yield name.decode(), raw[at : at + size].decode()
        at += size


def _frame(headers: dict[str, str], payload: bytes) -> bytes:
    """A frame with these headers, which are in ASCII."""
    head = b"".join(
        b"%c%s%c%s%s"
        % (len(name), name.encode(), _TEXT, _VALUE_LENGTH.pack(len(value)), value.encode())
        for name, value in headers.items()
    )
    length = _PRELUDE.size + len(head) + len(payload) + _CHECKSUM.size
    return _with_checksum(_with_checksum(struct.pack("!II", length, len(head))) + head + payload)


def _with_checksum(part: bytes) -> bytes:
    return part + _CHECKSUM.pack(crc32(part))
