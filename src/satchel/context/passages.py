"""Texts as passages: runs of a few lines, each with the names and lines that it could supply."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from sys import intern
from typing import NamedTuple

from satchel.context.files import LINE_NUMBER
from satchel.context.items import Item
from satchel.recent import Recent
from satchel.text.terms import NAME_LIKE, names_in

_PASSAGE_LINES = 12
_LONGEST_LINE, _AROUND = 200, 30  # characters; of a longer line, a name comes with its neighbours
_MOST_LINES, _MOST_CHARS = 6_000, 4_000  # of a text and of a line; the rest is not weighed
_TELLING_LINE = 12
_GREP_PLACE = re.compile(r"^[^\s:]+[:-]\d+[:-]")

Span = tuple[int, int]


class Passage(NamedTuple):
    start: int
    end: int
    chars: int
    names: tuple[str, ...]
    lines: frozenset[int] = frozenset()  # hashes, without line numbers or indentation
    span: Span | None = None  # where it is only a part of one line


class Contents(NamedTuple):
    passages: tuple[Passage, ...]
    mentions: tuple[Passage, ...]  # each line, or part of one, that is the first to show a name
    names: frozenset[str]


_known: Recent[Contents] = Recent(1_500_000)  # characters


def contents(item: Item) -> Contents:
    key = item.text_key
    return _known.get(key) or _known.put(key, _survey(item.text), len(item.text) + 200)


def _survey(text: str) -> Contents:
    lines = text.split("\n", _MOST_LINES)[:_MOST_LINES]
    passages, mentions, names = [], list[Passage](), set[str]()
    starts = range(0, max(1, len(lines) - _PASSAGE_LINES // 3), _PASSAGE_LINES)  # no short last one
    for start, end in pairwise([*starts, len(lines)]):
        run, here = lines[start:end], dict[str, None]()
        for at, line in enumerate(run, start):
            if words := NAME_LIKE.findall(line, 0, _MOST_CHARS):
                found = dict.fromkeys(chain.from_iterable(map(_with_parts, words)))
                here |= found
                if not names.issuperset(found):
                    mentions += _mentions(at, line, tuple(found), names)
                    names.update(found)
        telling = frozenset(hash(s) for s in map(bare_line, run) if len(s) >= _TELLING_LINE)
        chars = sum(map(len, run)) + len(run)
        passages.append(Passage(start, end, chars, tuple(here), telling))
    return Contents(tuple(passages), tuple(mentions), frozenset(names))


def _mentions(at: int, line: str, names: tuple[str, ...], known: set[str]) -> Iterator[Passage]:
    hit = _GREP_PLACE.match(line)
    if hit and not known.issuperset(path := tuple(name for name in names if name in hit[0])):
        yield Passage(at, at + 1, hit.end(), path, span=hit.span())
    if len(line) <= _LONGEST_LINE:
        yield Passage(at, at + 1, len(line), names)
        return
    for name in (name for name in names if name not in known):
        place = line.index(name)
        start, end = max(0, place - _AROUND), min(len(line), place + len(name) + _AROUND)
        yield Passage(at, at + 1, end - start, (name,), span=(start, end))


def names_with_parts(text: str) -> set[str]:
    return set().union(*map(_with_parts, NAME_LIKE.findall(text)))


@lru_cache(maxsize=20_000)
def _with_parts(word: str) -> tuple[str, ...]:
    """A path also shows its folder and its file's name, and `a.b` shows `a` and `b`."""
    name = word.rstrip("./-")
    parts = name.rsplit("/", 1) if "/" in name else name.split(".")
    return tuple(map(intern, sorted(names_in(" ".join([name, *parts])))))


def bare_line(line: str) -> str:
    prefix = LINE_NUMBER.match(line) or _GREP_PLACE.match(line)
    return line[prefix.end() if prefix else 0 :].lstrip("+-").strip()
