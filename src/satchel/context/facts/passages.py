"""Splits a file's lines into whole functions, or into paragraphs where it has none."""

from dataclasses import dataclass
from itertools import pairwise

from satchel.context.facts.lines import Block, Line

_MOST_LINES = 60  # a longer class or function is split where its own parts begin
_LEAST_LINES = 4
_DEEPEST = 6
_BYTES_PER_TOKEN, _TOKENS_PER_LINE = 3.8, 3  # the second is for its number
_CONTINUING = ("}", ")", "]", "</", "end", "else", "elif", "except", "catch", "finally", "{")


@dataclass(frozen=True, eq=False)
class Passage:
    block: Block
    start: int  # rows of the block
    end: int

    @property
    def lines(self) -> list[Line]:
        return self.block[self.start : self.end]

    @property
    def tokens(self) -> int:
        """An estimate."""
        size = sum(len(line.text.encode()) for line in self.lines)
        return int(size / _BYTES_PER_TOKEN) + _TOKENS_PER_LINE * (self.end - self.start)


def passages_of(blocks: list[Block]) -> list[Passage]:
    """All their lines, in order. Indentation shows the structure, in any language or fragment."""
    found = []
    for block in blocks:
        starts = _starts([line.text for line in block], 0, len(block), depth=0)
        found += [Passage(block, a, b) for a, b in pairwise([*starts, len(block)]) if a < b]
    return found


def _starts(texts: list[str], start: int, end: int, depth: int, deeper_than: int = -1) -> list[int]:
    """Where the passages between two rows begin, going by the lines that are indented least."""
    indents = {at: _indent(texts[at]) for at in range(start, end) if texts[at].strip()}
    level = min((indent for indent in indents.values() if indent > deeper_than), default=None)
    if level is None or depth > _DEEPEST:
        return list(range(start, end, _MOST_LINES))
    starts = [start]
    for before, at in pairwise(indents):
        opens = indents[at] == level and not texts[at].lstrip().startswith(_CONTINUING)
        follows_an_end = at > before + 1 or indents[before] > level
        if opens and follows_an_end and at - starts[-1] >= _LEAST_LINES:
            starts.append(at)
    found = []
    for first, after in pairwise([*starts, end]):
        is_long = after - first > _MOST_LINES
        found += _starts(texts, first, after, depth + 1, level) if is_long else [first]
    return found


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())
