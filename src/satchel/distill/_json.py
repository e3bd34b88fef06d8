"""A JSON document, on one line or many: its frame, a sample of like records, and the odd ones.

The document is cut into parts, each a span of the original text, so what is shown is verbatim.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from satchel.distill._render import gap_marker
from satchel.distill._signals import find_alarm, is_client_header
from satchel.distill._survey import ROUTINE

_DEEPEST = 6
_MOST_MEMBERS = 100_000
_MARKER_ROOM = 56
_FRAME, _ALARMING, _SAMPLE, _ODD, _ORDINARY = range(5)  # best first

_decode = json.JSONDecoder().raw_decode
_SPACE = re.compile(r"\s*+")
_COLON = re.compile(r"\s*+:\s*+")
_SEPARATOR = re.compile(r"(?:\s*+,)?(?:[ \t]*+\n)?")
_BAD_VALUE = re.compile(r'"(?:errors?|failed|failure|fatal)"(?!\s*+:\s*+(?:null|false|0|\[\]|""))')


@dataclass(slots=True)
class _Part:
    start: int
    end: int
    tier: int
    of: int = 0  # for a record, how many records its list holds


@dataclass(slots=True)
class _Member:
    start: int  # with its indentation and key
    end: int  # with its comma and line end
    value_start: int
    value: object


def json_start(text: str) -> int | None:
    """Where an array or object opens the text, after any header from a client."""
    at = 0
    for line in text[:1000].split("\n"):
        if re.match(r'\s*(?:\{\s*(?:"|$)|\[\s*(?:[\[{"]|-?[\d.]+,|$))', line):
            return at + len(line) - len(line.lstrip())
        if line.strip() and not is_client_header(line):
            break
        at += len(line) + 1
    return None


def distill_json(text: str, start: int, budget: int) -> str | None:
    """The distilled text, or None if this is not one JSON document."""
    if budget < 8 * _MARKER_ROOM:
        return None
    document = _Document(text, budget)
    try:
        end = document.split(0, start, 0)
    except (ValueError, RecursionError):
        return None
    if not all(is_client_header(line) for line in text[end:].split("\n") if line.strip()):
        return None
    document.parts.append(_Part(end, len(text), _FRAME))
    if len(text) <= budget:
        return text
    shown = document.write()
    return shown if len(shown) <= budget else None


class _Document:
    def __init__(self, text: str, budget: int) -> None:
        self.parts: list[_Part] = []
        self._text = text
        self._budget = budget
        self._widest = budget // 3

    def split(self, start: int, bracket: int, depth: int) -> int:
        """Add the parts of the container that opens at `bracket`, and return where it ends."""
        opened, members, end = self._members(bracket)
        self.parts.append(_Part(start, opened, _ODD if depth else _FRAME))
        values = [member.value for member in members]
        listed = self._text[bracket] == "[" or all(isinstance(value, dict) for value in values)
        if listed and len(members) >= ROUTINE:
            self._add_records(members)
        else:
            for member in members:
                big = member.end - member.start > self._widest
                can_split = depth < _DEEPEST and isinstance(member.value, dict | list)
                if big and can_split:
                    self.split(member.start, member.value_start, depth + 1)
                else:
                    tier = _ALARMING if self._alarming(member) else _ODD
                    self.parts.append(_Part(member.start, member.end, tier))
        self.parts.append(_Part(members[-1].end if members else opened, end, _ODD))
        return end

    def _members(self, bracket: int) -> tuple[int, list[_Member], int]:
        """Where the container's opening ends, its members, and where the container ends."""
        text = self._text
        closing = "]" if text[bracket] == "[" else "}"
        members = []
        opened = start = _skip(_SEPARATOR, text, bracket + 1)
        while not text.startswith(closing, at := _skip(_SPACE, text, start)):
            if closing == "}":
                at = _skip(_COLON, text, _decode(text, at)[1])
            value, end = _decode(text, at)
            members.append(_Member(start, _skip(_SEPARATOR, text, end), at, value))
            start = members[-1].end
            if len(members) > _MOST_MEMBERS:
                raise ValueError("too many members to hold")
        return opened, members, _skip(_SEPARATOR, text, at + 1)

    def _add_records(self, members: list[_Member]) -> None:
        columns: defaultdict[str, dict[int, object]] = defaultdict(dict)
        for row, member in enumerate(members):
            for path, value in _fields(member.value, "", 0):
                columns[path][row] = value
        tiers = [_ORDINARY] * len(members)
        for column in columns.values():
            for rows in _minorities(column, len(members)):
                for row in rows:
                    tiers[row] = min(tiers[row], _ODD)
                tiers[rows[0]] = min(tiers[rows[0]], _SAMPLE)
        alarming = [row for row, member in enumerate(members) if self._alarming(member)]
        for row in alarming[: 1 if len(alarming) * 2 > len(members) else None]:
            tiers[row] = min(tiers[row], _ODD)
        for row in alarming[:1]:
            tiers[row] = _ALARMING
        tiers[0] = min(tiers[0], _SAMPLE)
        tiers[-1] = min(tiers[-1], _ODD)
        self.parts[-1].tier = min(self.parts[-1].tier, _SAMPLE)  # the key that names the list
        for member, tier in zip(members, tiers, strict=True):
            self.parts.append(_Part(member.start, member.end, tier, len(members)))

    def _alarming(self, member: _Member) -> bool:
        source = self._text[member.start : member.end]
        return _BAD_VALUE.search(source) is not None or find_alarm(source) >= 0

    def write(self) -> str:
        text = self._text
        line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        records = [part for part in self.parts if part.of]
        starts = [part.start for part in records]
        pieces = []
        at = 0
        for start, end in [*self._choose(), (len(text), len(text))]:
            if text[at:start].strip():
                first = bisect_right(line_starts, at)
                last = bisect_right(line_starts, start - 1)
                low = bisect_left(starts, at)
                high = bisect_left(starts, start)
                inside = [part for part in records[low:high] if part.end <= start]
                one_list = inside and all(part.of == inside[0].of for part in inside)
                remark = f"; {len(inside)} of {inside[0].of} items" if one_list else ""
                if first == last and (at, start) != (line_starts[first - 1], line_starts[first]):
                    marker = f"[… part of line {first}{remark}]"
                else:
                    marker = gap_marker(first, last, remark)
                pieces.append(f"{marker}\n" if text[start - 1] == "\n" else marker)
                at = start
            pieces.append(text[at:end])
            at = end
        return "".join(pieces).rstrip("\n")

    def _choose(self) -> list[tuple[int, int]]:
        """The spans to show, in order. Room for a marker is kept after each run of them."""
        room = self._budget - _MARKER_ROOM
        spans = []
        edges: set[int] = set()
        for part in sorted(self.parts, key=lambda part: part.tier):
            if room < _MARKER_ROOM:
                break
            for start, end in self._excerpts(part):
                joins = len([edge for edge in (start, end) if edge in edges])
                cost = end - start + _MARKER_ROOM * (1 - joins)
                if start < end and cost <= room:
                    room -= cost
                    spans.append((start, end))
                    edges.update((start, end))
        return sorted(spans)

    def _excerpts(self, part: _Part) -> Iterator[tuple[int, int]]:
        """A part whole, or its start and the place where it speaks of a failure."""
        if part.end - part.start <= self._widest:
            yield part.start, part.end
            return
        text = self._text
        half = self._widest // 2
        cut = text.rfind("\n", part.start, part.start + half) + 1 or part.start + half
        yield part.start, cut
        bad = _BAD_VALUE.search(text, cut, part.end)
        at = bad.start() if bad else cut + find_alarm(text[cut : part.end])
        if at >= cut:
            start = max(cut, at - 40, text.rfind("\n", 0, at) + 1)
            end = min(part.end, start + half)
            yield start, text.rfind("\n", at, end) + 1 or end


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    if match is None:
        raise ValueError("not JSON")
    return match.end()


def _fields(value: object, path: str, depth: int) -> Iterator[tuple[str, object]]:
    """A record's values by path. A list or a deep object counts as its text."""
    if isinstance(value, dict) and depth < 3:
        for key, inner in value.items():
            yield from _fields(inner, f"{path}.{key}", depth + 1)
    else:
        yield path, str(value) if isinstance(value, dict | list) else value


def _minorities(column: dict[int, object], records: int) -> list[list[int]]:
    """The rows of each uncommon value of one field, where most records agree on a few values."""
    few = max(1, records // 20)
    if len(column) <= few:  # few records have the field at all
        return [list(column)]
    missing = [row for row in range(records) if row not in column]
    found = [missing] if 0 < len(missing) <= few else []
    counts = Counter(column.values())
    if sum(count for count in counts.values() if count <= few) > 2 * few:
        # Names or numbers, all different. Only a change of type stands out.
        column = {row: isinstance(v, int | float) or type(v) for row, v in column.items()}
        counts = Counter(column.values())
    rows = defaultdict(list)
    for row, value in column.items():
        if counts[value] <= few:
            rows[value].append(row)
    return found + list(rows.values())
