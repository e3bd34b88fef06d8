"""Follows AWS's binary event stream, in which Bedrock sends a reply's events, without changing it.

A frame is its whole length, its headers' length, a checksum of those two, the headers, a payload
and a checksum of all that. botocore could read one, but a bearer token needs no botocore.
"""

import base64
import struct
from contextlib import suppress
from zlib import crc32

from satchel.formats.wire.sse import UNKNOWN_SHAPE, Events
from satchel.text import jsonio

CONTENT_TYPE = "vnd.amazon.eventstream"
MAX_FRAME_BYTES = 25 * 2**20  # AWS allows a payload of 24 MB
_PRELUDE = struct.Struct("!III")
_CHECKSUM = struct.Struct("!I")
_TEXT = 7  # the type of a header's value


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
        head = _header(":message-type", "exception")
        head += _header(":exception-type", "internalServerException")
        head += _header(":content-type", "application/json")
        payload = jsonio.dumps({"message": self.cut_off(cause)})
        length = _PRELUDE.size + len(head) + len(payload) + _CHECKSUM.size
        prelude = _with_checksum(struct.pack("!II", length, len(head)))
        return _with_checksum(prelude + head + payload)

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
        head = frame[_PRELUDE.size : payload_at]
        payload = frame[payload_at : -_CHECKSUM.size]
        if _value(head, ":message-type") in ("exception", "error"):
            kind = _value(head, ":exception-type") or _value(head, ":error-code")
            words = _value(head, ":error-message") or payload.decode(errors="replace")
            self.progress.fail(f"{kind}: {words}")
            return
        with suppress(*UNKNOWN_SHAPE):
            self._note_data(base64.b64decode(jsonio.loads(payload)["bytes"]))


def _key(name: str) -> bytes:
    """What opens a header of text. Two bytes for the length of its value follow."""
    return bytes([len(name), *name.encode(), _TEXT])


def _header(name: str, value: str) -> bytes:
    return _key(name) + len(value).to_bytes(2) + value.encode()


def _value(head: bytes, name: str) -> str:
    """The text of this header. Empty if there is none."""
    _, _, rest = head.partition(_key(name))
    return rest[2 : 2 + int.from_bytes(rest[:2])].decode(errors="replace")


def _with_checksum(part: bytes) -> bytes:
    return part + _CHECKSUM.pack(crc32(part))
