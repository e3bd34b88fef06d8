"""Follows a stream of server-sent events without changing it."""

import re
from codecs import BOM_UTF8
from contextlib import suppress

from satchel.formats.wire.base import ReplyState, Wire
from satchel.text import jsonio

# A provider can refuse a request inside a stream that it has just opened. The opening is held
# back this long at most, so that the refusal can still be overcome unseen.
HOLD_SECONDS = 0.25
UNKNOWN_SHAPE = (ValueError, AttributeError, TypeError, LookupError)
_EVENT_END = re.compile(rb"\r?\n\r?\n|\r\r")
# Events that come before the provider has accepted the request for good.
_PRELUDE = ("response.created", "response.queued", "response.in_progress")


class Events:
    """Bytes go in as they come, and come out in whole events, so that ours can follow any."""

    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.progress = ReplyState()
        self.is_broken = False  # nothing further can be read, and an error has come out
        self.begun = False  # the reply itself has started
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        searched = max(0, len(self._partial) - 3)
        self._partial += chunk
        start = 0
        for end in [match.end() for match in _EVENT_END.finditer(self._partial, searched)]:
            self._note(bytes(self._partial[start:end]))
            start = end
        whole = bytes(self._partial[:start])
        del self._partial[:start]
        return whole

    def end(self, cause: str) -> bytes:
        """What is left to send. A reply that has not finished ends in an error."""
        rest = bytes(self._partial)
        self._note(rest)
        if self.progress.finished:
            return rest
        return self.wire.error_event(self.cut_off(cause))

    @staticmethod
    def cut_off(cause: str) -> str:
        return f"Satchel: the provider's reply was cut off ({cause})"

    def _note(self, event: bytes) -> None:
        lines = event.removeprefix(BOM_UTF8).splitlines()
        data = b"\n".join(x[5:].removeprefix(b" ") for x in lines if x.startswith(b"data:"))
        if data:
            self._note_data(data)
            return
        errors = [line for line in lines if line.startswith(b"error:")]  # llama.cpp's
        if errors:
            self.progress.fail(errors[0].decode(errors="replace"))

    def _note_data(self, data: bytes) -> None:
        if data == b"[DONE]":
            self.progress.finished = True
        with suppress(*UNKNOWN_SHAPE):
            value = jsonio.loads(data)
            self.wire.note(self.progress, value)
            self.begun |= not self.progress.error and value.get("type") not in _PRELUDE
