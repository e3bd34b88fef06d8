"""Texts as passages: runs of a few lines, each with the names and lines that it could supply."""

import re
from dataclasses import dataclass

from satchel.context.files import LINE_NUMBER
from satchel.context.items import Item
from satchel.recent import Recent
from satchel.text.terms import names_in

PASSAGE_LINES = 12
LONGEST_LINE = 240  # characters; a longer line is too dear to show for the names in it
_MOST_LINES, _MOST_CHARS = 6_000, 4_000  # of a text and of a line; the rest is not weighed
_TELLING_LINE = 12
_GREP_PLACE = re.compile(r"^[^\s:]+[:-]\d+[:-]")
_DEFINED = re.compile(
    r"\b(?:def|func|fn|function|class|type|struct|interface|enum|const)\s+(?:\([^)\n]*\)\s*)?(\w{6,})"
)


@dataclass(frozen=True, slots=True)
class Passage:
    start: int
    end: int
    chars: int
    lines: frozenset[int]  # hashes, without line numbers or indentation
    names: frozenset[str]


@dataclass(frozen=True, slots=True)
class Contents:
    passages: tuple[Passage, ...]
    names: dict[str, tuple[int, int]]  # the first line that shows each, and that line's length
    defined: frozenset[str]


_known: Recent[Contents] = Recent(1_500_000)  # characters


def contents(item: Item) -> Contents:
    return _known.get(item.key) or _known.put(
        item.key, contents_of(item.text), len(item.text) + 200
    )


def contents_of(text: str) -> Contents:
    lines = text.split("\n", _MOST_LINES)[:_MOST_LINES]
    passages, names = [], dict[str, tuple[int, int]]()
    for start in range(0, len(lines), PASSAGE_LINES):
        size = sum(len(line) + 1 for line in lines[start : start + PASSAGE_LINES])
        run = [line[:_MOST_CHARS] for line in lines[start : start + PASSAGE_LINES]]
        found = names_in("\n".join(run))
        for name in found.difference(names):
            names[name] = next(
                (at, len(line)) for at, line in enumerate(run, start) if name in line
            )
        bare = (bare_line(line) for line in run)
        telling = frozenset(hash(line) for line in bare if len(line) >= _TELLING_LINE)
        passages.append(Passage(start, start + len(run), size, telling, frozenset(found)))
    return Contents(tuple(passages), names, frozenset(_DEFINED.findall(text)))


def bare_line(line: str) -> str:
    prefix = LINE_NUMBER.match(line) or _GREP_PLACE.match(line)
    return line[prefix.end() if prefix else 0 :].lstrip("+-").strip()
