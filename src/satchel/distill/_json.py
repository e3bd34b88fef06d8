"""A JSON document, on one line or many: its frame, a sample of like records, and the odd ones.

The document is cut into parts, each a span of the original text, so what is shown is verbatim.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise

from satchel.distill._rarity import oddness
from satchel.distill._render import gap_marker
from satchel.distill._signals import find_alarm, is_client_header
from satchel.distill._survey import ROUTINE

_DEEPEST = 6
_MOST_MEMBERS = 100_000
_MOST_FIELDS = 200  # that records are compared by
_RARE = 5.0
_MARKER_ROOM = 56
_FRAME, _ALARMING, _SAMPLE, _ODD, _ORDINARY, _NEVER = range(6)  # best first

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
    rarity: float = 0.0
    is_shown: bool = False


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
    document.add(_Part(end, len(text), _FRAME))
    if len(text) <= budget:
        return text
    document.choose()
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
        values = [member.value for member in members]
        listed = self._text[bracket] == "[" or all(isinstance(value, dict) for value in values)
        has_records = listed and len(members) >= ROUTINE
        inner_tier = _SAMPLE if has_records else _ODD  # the key that names a list is wanted with it
        self.add(_Part(start, opened, inner_tier if depth else _FRAME))
        if has_records:
            self._add_records(members)
        else:
            for member in members:
                big = member.end - member.start > self._widest
                can_split = depth < _DEEPEST and isinstance(member.value, dict | list)
                if big and can_split:
                    self.split(member.start, member.value_start, depth + 1)
                else:
                    tier = _ALARMING if self._alarming(member) else _ODD
                    self.add(_Part(member.start, member.end, tier))
        self.add(_Part(members[-1].end if members else opened, end, _ODD))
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
        records = [dict(_fields(member.value, "", 0)) for member in members]
        paths = Counter(path for record in records for path in record).most_common(_MOST_FIELDS)
        rows = [[str(len(r)), *(r.get(path, "") for path, _ in paths)] for r in records]
        rarities = [rarity if rarity >= _RARE else 0.0 for rarity in oddness(rows)]
        alarming = [row for row, member in enumerate(members) if self._alarming(member)]
        for row in alarming if len(alarming) * 2 <= len(members) else []:
            rarities[row] = math.inf
        tiers = [_ODD if rarity else _ORDINARY for rarity in rarities]
        tiers[0] = _SAMPLE
        tiers[-1] = _ODD
        if alarming:
            tiers[alarming[0]] = _ALARMING
        for member, tier, rarity in zip(members, tiers, rarities, strict=True):
            self.add(_Part(member.start, member.end, tier, len(members), rarity))

    def _alarming(self, member: _Member) -> bool:
        source = self._text[member.start : member.end]
        return _BAD_VALUE.search(source) is not None or find_alarm(source) >= 0

    def add(self, part: _Part) -> None:
        """Of a long part, only its start and where it speaks of a failure may be shown."""
        if part.end - part.start <= self._widest:
            self.parts += [part] if part.start < part.end else []
            return
        text = self._text
        half = self._widest // 2
        cut = text.rfind("\n", part.start, part.start + half) + 1 or part.start + half
        start = end = cut
        bad = _BAD_VALUE.search(text, cut, part.end)
        at = bad.start() if bad else cut + find_alarm(text[cut : part.end])
        if at >= cut:
            start = max(cut, at - 40, text.rfind("\n", cut, at) + 1)
            end = min(part.end, start + half)
            end = text.rfind("\n", at, end) + 1 or end
        spans = pairwise([part.start, cut, start, end, part.end])
        for (start, end), tier in zip(spans, [part.tier, _NEVER] * 2, strict=True):
            self.parts += [_Part(start, end, tier, 0, part.rarity)] if start < end else []

    def choose(self) -> None:
        """Marks the parts to show. Room for a marker is kept after each run of them."""
        room = self._budget - _MARKER_ROOM
        edges: set[int] = set()
        for part in sorted(self.parts, key=lambda part: (part.tier, -part.rarity)):
            if room < _MARKER_ROOM or part.tier == _NEVER:
                break
            joins = len(edges & {part.start, part.end})
            cost = part.end - part.start + _MARKER_ROOM * (1 - joins)
            if cost <= room:
                room -= cost
                part.is_shown = True
                edges |= {part.start, part.end}

    def write(self) -> str:
        pieces = []
        line = 1
        for is_shown, group in groupby(self.parts, lambda part: part.is_shown):
            run = list(group)
            piece = self._text[run[0].start : run[-1].end]
            pieces.append(piece if is_shown or piece.isspace() else self._marker(run, piece, line))
            line += piece.count("\n")
        return "".join(pieces).rstrip("\n")

    def _marker(self, run: list[_Part], hidden: str, first: int) -> str:
        lists = [part.of for part in run if part.of]
        remark = f"; {len(lists)} of {lists[0]} items" if len(set(lists)) == 1 else ""
        last = first + hidden.count("\n", 0, -1)
        ending = "\n" if hidden.endswith("\n") else ""
        opens_a_line = self._text[run[0].start - 1 : run[0].start] in ("", "\n")
        is_whole_line = opens_a_line and ending
        if first == last and not is_whole_line:
            return f"[… part of line {first}{remark}]{ending}"
        return gap_marker(first, last, remark) + ending


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    if match is None:
        raise ValueError("not JSON")
    return match.end()


def _fields(value: object, path: str, depth: int) -> Iterator[tuple[str, str]]:
    """A record's values by path, as text. A list or a deep object is one value."""
    if isinstance(value, dict) and depth < 3:
        for key, inner in value.items():
            yield from _fields(inner, f"{path}.{key}", depth + 1)
    else:
        yield path, repr(value)
