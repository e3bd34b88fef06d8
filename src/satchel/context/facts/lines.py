"""The lines of one file that a copy may show: as the log has them, or as the disk confirms them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from satchel.context.facts.files import File
from satchel.context.items import Change, Exchange, FilePart

_TELLING_LINE = 12  # characters; shorter lines, such as `}`, stand all over a file
_LINE_NUMBER = re.compile(r"^ *\d+(?:\t|→|: )", re.MULTILINE)
_MOST_CHANGES = 100  # of one call; of more, only the text of the last is kept
_LONGEST_LINE = 10_000  # characters; a replacement is not followed in a longer one, or to more
_MOST_TOUCHES = 60  # of one file; older calls on it are not gone through


class Line(NamedTuple):
    text: str
    number: int | None  # None where neither a read nor the disk has given one
    source: Exchange  # the call that last showed it or spelt it out


Block = list[Line]
"""Consecutive lines."""


def in_the_log(file: File) -> list[Block]:
    """The lines as they were read, each with the number that it had then, and the edits put in."""
    blocks: list[Block] = []
    for call in file.touches[-_MOST_TOUCHES:]:
        for part in (part for part in call.outcome.parts if part.path in file.spellings):
            blocks = [*_all_without(blocks, part.lines), _block_of(part, call)]
        changes = file.changes_by(call)
        if len(changes) > _MOST_CHANGES:
            blocks = []
        for change in changes[-_MOST_CHANGES:]:
            blocks = _after(change, call, blocks)
    return sorted(filter(None, blocks), key=_first_number)


def on_the_disk(file: File, texts: list[str], calls: list[Exchange]) -> list[Block]:
    """Those of the file's present lines, `texts`, that the log holds, with their present numbers.

    `calls` is the whole history's, since a script may have spelt out lines of the file too.
    """
    sources: dict[str, Exchange] = {}
    for text, call in _spelt_out(file, calls):
        sources |= dict.fromkeys(text.split("\n"), call)
    for block in in_the_log(file):
        sources.update((line.text, line.source) for line in block)
    times = Counter(texts)
    blocks = []
    for is_held, rows in groupby(enumerate(texts, 1), key=lambda row: row[1] in sources):
        block = [Line(text, number, sources[text]) for number, text in rows] if is_held else []
        # Lines that stand all over a file do not show that this part of it was ever seen.
        was_seen = any(times[line.text] == 1 and _is_telling(line.text) for line in block)
        if was_seen or len(block) == len(texts):
            blocks.append(block)
    return blocks


def _spelt_out(file: File, calls: list[Exchange]) -> Iterator[tuple[str, Exchange]]:
    """The text of each command that names the file, and then that of each of its reads.

    A read may hold other files and output too. The disk tells which lines are this file's.
    """
    first = file.touches[0].step
    for call in calls:
        if call.action.commands and call.step >= first and file.name in call.call.text:
            yield call.call.text, call
    for call in (call for call in file.touches[-_MOST_TOUCHES:] if call.shows_file):
        text = call.result.text.replace("\r\n", "\n")
        yield text, call
        yield _LINE_NUMBER.sub("", text), call


def _block_of(part: FilePart, call: Exchange) -> Block:
    first = part.first
    return [Line(text, first and first + row, call) for row, text in enumerate(part.lines)]


def _all_without(blocks: list[Block], lines: tuple[str, ...]) -> list[Block]:
    newer = set(lines)
    return [piece for block in blocks for piece in _without(block, newer)]


def _without(block: Block, newer: set[str]) -> list[Block]:
    """What is left of a block once the stretch that these newer lines show again is taken out."""
    texts = [line.text for line in block]
    if newer.issuperset(texts):
        return []
    times = Counter(filter(newer.__contains__, texts))
    once = {text for text in times if times[text] == 1 and _is_telling(text)}
    if not once:
        return [block]
    shared = [row for row, text in enumerate(texts) if text in once]
    stretch = list(filter(_is_telling, texts[shared[0] : shared[-1] + 1]))
    if 2 * sum(text in newer for text in stretch) < len(stretch):
        return [block]  # another part of the file, with a few lines that are alike
    ends = block[: shared[0]], block[shared[-1] + 1 :]
    return [end for end in ends if not newer.issuperset(line.text for line in end)]


def _after(change: Change, call: Exchange, blocks: list[Block]) -> list[Block]:
    """The blocks with an edit put in. Where its place is not certain, its text stands apart."""
    new = _lines_of(change.new)
    if change.whole:
        return [_block_of(FilePart(change.path, 1, new), call)]
    if change.everywhere and "\n" not in change.old + change.new:
        return [[_renamed(line, change, call) for line in block] for block in blocks]
    texts = ["\n".join([*(line.text for line in block), ""]) for block in blocks]
    places = sum(text.count(change.old) for text in texts) if change.old else 0
    is_everywhere = change.everywhere and 0 < places * (1 + len(change.new)) <= _LONGEST_LINE
    if places == 1 or is_everywhere:
        return [_replaced(*pair, change, call) for pair in zip(blocks, texts, strict=True)]
    rest = _all_without(blocks, _lines_of(change.old))
    return [*rest, _block_of(FilePart(change.path, None, new), call)]


def _replaced(block: Block, text: str, change: Change, call: Exchange) -> Block:
    """The block, whose lines make `text`, with the change's old text replaced."""
    if change.old not in text:
        return block
    first_row = text.partition(change.old)[0].count("\n")
    rows_after = max(0, text.rpartition(change.old)[2].count("\n") - 1)
    edited = _lines_of(text.replace(change.old, change.new))
    new = [Line(line, None, call) for line in edited[first_row : len(edited) - rows_after]]
    return [*block[:first_row], *new, *block[len(block) - rows_after :]]


def _renamed(line: Line, change: Change, call: Exchange) -> Line:
    if change.old not in line.text or len(line.text) > _LONGEST_LINE:
        return line
    return Line(line.text.replace(change.old, change.new), line.number, call)


def _first_number(block: Block) -> float:
    return next((line.number for line in block if line.number), float("inf"))


def _lines_of(text: str) -> tuple[str, ...]:
    return tuple(text.replace("\r\n", "\n").removesuffix("\n").split("\n")) if text else ()


def _is_telling(text: str) -> bool:
    return len(text.strip()) >= _TELLING_LINE
