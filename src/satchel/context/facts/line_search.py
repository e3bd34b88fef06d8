"""Finds runs of lines among others, in linear time even where most lines are alike."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain


def rows_of(wanted: Sequence[str], lines: Iterable[str]) -> Iterator[int]:
    """Each row, from 0, at which the wanted lines begin. It reads no further than it is asked."""
    first_row = -2 * len(wanted)
    for row, size in enumerate(_borders(chain(wanted, [None], lines)), first_row):
        if wanted and size == len(wanted):
            yield row


def overlaps(left: Sequence[str], right: Sequence[str]) -> Iterator[int]:
    """Each number of lines that both end `left` and begin `right`, from the most down to 0."""
    borders = list(_borders([*right, None, *left]))
    size = borders[-1]
    while size:
        yield size
        size = borders[size - 1]
    yield 0


def _borders(lines: Iterable[str | None]) -> Iterator[int]:
    """For each line, how many of the opening lines repeat up to it (Knuth, Morris and Pratt)."""
    seen: list[str | None] = []
    borders: list[int] = []
    size = 0
    for line in lines:
        while size and seen[size] != line:
            size = borders[size - 1]
        if seen and seen[size] == line:
            size += 1
        seen.append(line)
        borders.append(size)
        yield size
