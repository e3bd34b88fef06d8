"""Input to clean lines, a section at a time, so that memory does not grow with the input."""

import re
from collections.abc import Iterable, Iterator

from satchel.distill._signals import find_alarm

CHUNK = 1 << 20
LONGEST_LINE = 20_000

# Terminal escapes: colours and cursor moves, titles and links, character sets.
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[(][A-Z0])")
_TO_FIRST_COLUMN = re.compile(r"\x1b\[[01]?G")


def even_chunks(pieces: Iterable[str]) -> Iterator[str]:
    """The text with no BOM and with LF line ends, in chunks of `CHUNK` characters.

    The chunks depend on the text alone, not on how it arrived or how its lines ended. The
    last is shorter, and may be empty.
    """
    held = ""
    pending = ""  # a CR that the next piece may complete
    for count, piece in enumerate(pieces):
        piece = pending + (piece if count else piece.removeprefix("\ufeff"))
        pending = "\r" if piece.endswith("\r") else ""
        held += piece.removesuffix("\r").replace("\r\n", "\n")
        while len(held) >= CHUNK:
            yield held[:CHUNK]
            held = held[CHUNK:]
    yield held


def sections(chunks: Iterable[str]) -> Iterator[tuple[list[str], int]]:
    """Each chunk's whole lines as a terminal would leave them, and the characters overwritten."""
    number = 1
    unfinished = ""
    for chunk in chunks:
        is_last = len(chunk) < CHUNK
        text = without_escapes(unfinished + chunk)
        lines = text.split("\n")
        settled = len(lines) if is_last or len(lines[-1]) > LONGEST_LINE else -1
        lines[:settled] = [_last_drawn(s) if "\r" in s else s for s in lines[:settled]]
        redrawn = len(text) + 1 - len(lines) - sum(map(len, lines))
        lines = [shorten(line, LONGEST_LINE, n) for n, line in enumerate(lines, number)]
        if not is_last or text[-1:] in ("", "\n"):
            unfinished = lines.pop()
        yield lines, redrawn
        number += len(lines)


def without_escapes(text: str) -> str:
    return _ESCAPE.sub("", _TO_FIRST_COLUMN.sub("\r", text)) if "\x1b" in text else text


def _last_drawn(line: str) -> str:
    """What stays of a redrawn line. A failure stays even if something was drawn over it."""
    earlier, _, last = line.rstrip("\r ").rpartition("\r")
    at = find_alarm(earlier)
    if at < 0 or find_alarm(last) >= 0:
        return last
    return earlier[earlier.rfind("\r", 0, at) + 1 :].partition("\r")[0]


def shorten(line: str, width: int, number: int) -> str:
    """At most `width` characters: the start, the first sign of a failure, and the end."""
    if len(line) <= width:
        return line
    marker = f"[… part of line {number}]"
    room = width - 2 * len(marker)
    if room < 40:
        return (line[: max(0, width - len(marker))] + marker)[-width:] if width > 0 else ""
    head = room * 2 // 5
    tail = room // 5
    at = find_alarm(line)
    start = at - room // 10
    if start <= head:
        return line[: room - tail] + marker + line[-tail:]
    end = start + room - head - tail
    if end >= len(line) - tail:
        return line[:head] + marker + line[-(room - head) :]
    return line[:head] + marker + line[start:end] + marker + line[-tail:]
