"""The lines of files in a result. Where the result leaves any doubt about them, there are none."""

import re

from satchel.context.items import FilePart, Range

LINE_NUMBER = re.compile(r" *(\d{1,7})(?:→|\t|: ?|\| ?|\Z)")
_MOST_HEADING_LINES = 2
_MOST_RANGES = 100  # of one call


def parts_in(body: str, ranges: tuple[Range, ...], *, trimmed: bool) -> tuple[FilePart, ...]:
    """`body` is the output alone. `trimmed` says that blank lines may be gone from its ends."""
    lines = body.replace("\r\n", "\n").removeprefix("\ufeff").removesuffix("\n").split("\n")
    if not 0 < len(ranges) <= _MOST_RANGES or not body.strip():
        return ()
    if len(ranges) == 1:
        part = _single(lines, ranges[0], trimmed=trimmed)
        return (part,) if part else ()
    parts = []
    for asked in ranges:
        if asked.numbered:
            code = _numbered(lines[: _count(asked)], asked.first or 1)
        else:
            code = lines[: _count(asked) or 0]
        # Unnumbered lines can be told apart only if every range came in full.
        if not code or not (asked.numbered or len(code) == _count(asked)):
            return ()
        parts.append(FilePart(asked.path, asked.first, tuple(code)))
        lines = lines[len(code) :]
    return () if lines else tuple(parts)


def _single(lines: list[str], asked: Range, *, trimmed: bool) -> FilePart | None:
    wants_all = asked.first == 1 and asked.last is None
    if asked.numbered is False:
        count = _count(asked)
        if count is not None and len(lines) > count:
            return None
        placed = asked.first == 1 or len(lines) == count or not trimmed
        return FilePart(asked.path, asked.first if placed else None, tuple(lines))
    for start, line in enumerate(lines[: _MOST_HEADING_LINES + 1]):
        opening = LINE_NUMBER.match(line)
        if opening and asked.first in (None, int(opening[1])):
            code = _numbered(lines[start:], int(opening[1]))
            rest = [line for line in lines[start + len(code) :] if line.strip()]
            if len(rest) > _MOST_HEADING_LINES:
                return None
            # Some tools number the nothing that follows the last line end.
            code = code if code[-1] else code[:-1]
            return FilePart(asked.path, int(opening[1]), tuple(code))
    is_text = not asked.path.lower().endswith((".ipynb", ".pdf"))
    if wants_all and asked.numbered is None and is_text:
        return FilePart(asked.path, 1, tuple(lines))
    return None


def _numbered(lines: list[str], first: int) -> list[str]:
    """The opening lines that count up from `first`, without their numbers."""
    code = []
    for number, line in enumerate(lines, first):
        match = LINE_NUMBER.match(line)
        if not match or int(match[1]) != number:
            break
        code.append(line[match.end() :].removesuffix("\r"))
    return code


def _count(asked: Range) -> int | None:
    return asked.last - asked.first + 1 if asked.first and asked.last else None
