"""The lines of one file, as far as the history shows them, with each edit applied."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from satchel.context.facts.line_search import overlaps, rows_of
from satchel.context.items import Change, Exchange, FilePart, How, Hunk

_TELLING_LINE = 12  # characters; shorter lines, such as `}`, stand all over a file
# An edit beyond these is not followed, and the file counts as unknown after it.
_MOST_NEW_CHARS = 4_000_000  # that one replacement writes
_MOST_HUNKS = 20_000
_MOST_SEARCHES = 100  # through all known lines, for the hunks of one patch


class Line(NamedTuple):
    text: str
    source: Exchange  # the call that last read or wrote it


@dataclass(eq=False)
class Block:
    """Consecutive lines."""

    first: int | None  # the number of the first; None where that is not certain
    lines: list[Line]

    @property
    def texts(self) -> list[str]:
        return [line.text for line in self.lines]

    def texts_from(self, row: int) -> Iterator[str]:
        return (self.lines[at].text for at in range(row, len(self.lines)))


@dataclass
class Content:
    blocks: list[Block] = field(default_factory=list)  # those with numbers in order, then the rest
    whole: bool = False  # there is one block, and it is all of the file

    def copy(self) -> "Content":
        return Content([Block(block.first, list(block.lines)) for block in self.blocks], self.whole)

    def forget(self) -> None:
        self.blocks, self.whole = [], False

    def read(self, part: FilePart, source: Exchange) -> bool:
        """Takes in lines that were read. False if they contradict the known ones, which go."""
        new = Block(part.first, [Line(text, source) for text in part.lines])
        if new.first is None:
            new.first = self._place_of(new)
        agrees = all(_agree(block, new, old_is_whole=self.whole) for block in self.blocks)
        if part.whole or not agrees:
            self.blocks, self.whole = [], part.whole
        telling = _telling(part.lines)
        apart = [b for b in self.blocks if not _touch(b, new)]
        for block in (b for b in self.blocks if _touch(b, new)):
            new = _merged(block, new)
        # Lines whose place is not known could be the same lines again.
        kept = [b for b in apart if (b.first and new.first) or telling.isdisjoint(b.texts)]
        self.whole = self.whole and len(kept) == 0 and new.first == 1
        self.blocks = sorted([*kept, new], key=lambda block: block.first or 10**9)
        return agrees

    def change(self, change: Change, source: Exchange) -> bool:
        """Applies a change. False if it does not fit what was known, which then goes."""
        lines = [Line(text, source) for text in _lines_of(change.new)]
        fits = True
        if change.how is How.WRITE:
            self.blocks, self.whole = [Block(1, lines)], True
        elif change.how is How.APPEND and self.whole:
            self.blocks[0].lines += lines
        elif change.how is How.REPLACE:
            fits = self._replace(change, source)
        elif change.how is How.PATCH:
            fits = self._patch(change.hunks, source)
        if not fits or change.how in (How.DELETE, How.WRITE_UNSEEN):
            self.forget()
        return fits

    def _replace(self, change: Change, source: Exchange) -> bool:
        old, new = change.old, change.new
        texts = {block: "\n".join([*block.texts, ""]) for block in self.blocks}
        if change.takes_line_end and not old.endswith("\n"):
            old += "\n" if any(f"{old}\n" in text for text in texts.values()) else ""
        times = sum(text.count(old) for text in texts.values())
        if times > 1 and (not change.everywhere or times * len(new) > _MOST_NEW_CHARS):
            return False
        growth = new.count("\n") - old.count("\n")
        if not times:
            return self._changed_elsewhere(_lines_of(old), growth)
        for block, text in texts.items():
            if old in text:
                lines = _replaced(block.lines, text, old, new, source)
                if lines is None:
                    return False
                self._splice(block, 0, len(block.lines), lines)
        if change.everywhere and growth and not self.whole:
            self._lose_numbers()
        return True

    def _patch(self, hunks: tuple[Hunk, ...], source: Exchange) -> bool:
        # Hunks come in order, and each takes the first place that fits after the last.
        last = next((block for block in self.blocks if block.first == 1), None)
        row = searches = 0
        for hunk in hunks:
            start = _after_anchor(last, row, hunk.after) if last else None
            if start is None and self.whole:
                start, searches = row, searches + 1
            found = []
            if last and start is not None:
                found = _first_place(last, start, hunk, whole=self.whole)
            if not (found or self.whole):
                found = [(b, at) for b in self.blocks for at in rows_of(hunk.old, b.texts)]
                searches += 1
            if searches > _MOST_SEARCHES or len(hunks) > _MOST_HUNKS:
                return False
            if len(found) == 1:
                last, at = found[0]
                self._splice(last, at, len(hunk.old), [Line(text, source) for text in hunk.new])
                row = at + len(hunk.new)
            elif found or not self._changed_elsewhere(hunk.old, len(hunk.new) - len(hunk.old)):
                return False
        return True

    def _splice(self, block: Block, at: int, count: int, new: list[Line]) -> None:
        block.lines[at : at + count] = new
        if len(new) == count:
            return
        if block.first is None:
            self._lose_numbers()
            return
        for later in self.blocks:
            if later.first and later.first > block.first:
                later.first += len(new) - count

    def _changed_elsewhere(self, old: list[str] | tuple[str, ...], growth: int) -> bool:
        """An edit of lines that are not all known. False if they should have been."""
        if self.whole:
            return False
        for block in self.blocks if old else ():
            _trim_overlap(block, list(old))
        telling = _telling(old)
        self.blocks = [b for b in self.blocks if b.lines and telling.isdisjoint(b.texts)]
        if growth:
            self._lose_numbers()
        return True

    def _lose_numbers(self) -> None:
        """Lines have been added or removed at an unknown place. Only the top of the file holds."""
        for block in self.blocks:
            block.first = 1 if block.first == 1 else None

    def _place_of(self, new: Block) -> int | None:
        if not _telling(new.texts):
            return None
        numbered = [(block.first, block.texts) for block in self.blocks if block.first]
        places = [first + at for first, texts in numbered for at in rows_of(new.texts, texts)]
        return places[0] if len(places) == 1 else None


def _lines_of(text: str) -> list[str]:
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def _telling(lines: list[str] | tuple[str, ...]) -> set[str]:
    return {line for line in lines if len(line.strip()) >= _TELLING_LINE}


def _replaced(
    known: list[Line], text: str, old: str, new: str, source: Exchange
) -> list[Line] | None:
    """The known lines, whose text is `text`, with each `old` replaced.

    None if the last of them is joined to a line that is not known.
    """
    result = text.replace(old, new)
    if result and not result.endswith("\n"):
        return None
    lines = [Line(line, source) for line in _lines_of(result)]
    old_rows, new_rows = old.count("\n"), new.count("\n")
    was = now = 0  # the row at which the next untouched part begins, before the edit and after
    shared = 0  # 1 if that row has a share in a replacement
    line_ended = True
    for part in text.split(old):
        rows = part.count("\n")
        lines[now + shared : now + rows] = known[was + shared : was + rows]
        was, now = was + rows + old_rows, now + rows + new_rows
        if written := new or part:
            line_ended = written.endswith("\n")
        shared = 0 if line_ended and old.endswith("\n") else 1
    return lines


def _after_anchor(block: Block, row: int, anchor: str) -> int | None:
    """The row after the next line that reads `anchor`, or `row` for none. None if it is missing."""
    if not anchor:
        return row
    following = enumerate(block.texts_from(row), row + 1)
    return next((after for after, text in following if text.strip() == anchor), None)


def _first_place(block: Block, row: int, hunk: Hunk, *, whole: bool) -> list[tuple[Block, int]]:
    """Where the hunk goes in the block, from this row on. Empty if it does not go there."""
    if not hunk.old:
        return [(block, len(block.lines))] if whole else []
    return [(block, row + at) for at in islice(rows_of(hunk.old, block.texts_from(row)), 1)]


def _trim_overlap(block: Block, old: list[str]) -> None:
    """Takes off either end of the block what could be the other end of an edit's old text.

    That text may begin and end in the middle of a line.
    """
    texts = block.texts
    for full in overlaps(texts[1:], old[1:]):
        if texts and texts[-full - 1].endswith(old[0]):
            del block.lines[-full - 1 :]
            break
    texts = block.texts
    for full in overlaps(old[:-1], texts[:-1]):
        if texts and block.first != 1 and texts[full].startswith(old[-1]):
            del block.lines[: full + 1]
            block.first = block.first and block.first + full + 1
            break


def _touch(one: Block, other: Block) -> bool:
    if one.first is None or other.first is None:
        return False
    return one.first <= other.first + len(other.lines) and other.first <= one.first + len(one.lines)


def _agree(old: Block, new: Block, *, old_is_whole: bool) -> bool:
    if old.first is None or new.first is None:
        return not old_is_whole
    if old_is_whole and any(new.texts[max(0, len(old.lines) + 1 - new.first) :]):
        return False
    start = max(old.first, new.first)
    pairs = zip(old.lines[start - old.first :], new.lines[start - new.first :], strict=False)
    return all(one.text.rstrip() == other.text.rstrip() for one, other in pairs)


def _merged(old: Block, new: Block) -> Block:
    assert old.first and new.first
    before = old.lines[: max(0, new.first - old.first)]
    after = old.lines[new.first + len(new.lines) - old.first :]
    return Block(min(old.first, new.first), before + new.lines + after)
