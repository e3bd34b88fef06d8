"""How rare each line of data is.

Lines with the same indentation and the same number of cells form a *family*. A line is rare if its
family is small, or if it holds a value that few of its family share. Rarity is a ratio: 10 means
that a typical line has ten times as many lines like it. In a column of names every value is as
uncommon as the next, so none is rare.
"""

import re
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

_SMALLEST_FAMILY = 8  # that has a typical member
_LONGEST_FIELD = 4  # cells, as in "~ size = 2"
_MANY_VALUES = 16  # of one field, enough to compare among themselves

_DIGITS = re.compile(r"\d++(?:,\d{3})*+")
_LATER_WORDS = re.compile(r" .*")
_NUMBER = re.compile(r"[$€£¥]?(-?\d[\d,]{0,30}+(?:\.\d{1,30}+)?)(?: ?[A-Za-z%]{1,3})?")


def rarities(rows: list[list[str]], depths: list[int]) -> list[float]:
    families: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for index, (cells, depth) in enumerate(zip(rows, depths, strict=True)):
        families[depth, len(cells)].append(index)
    typical = _typical(map(len, families.values()))
    result = [0.0] * len(rows)
    for members in families.values():
        scarcity = typical / len(members)
        for peers, compared in _comparisons(members, rows):
            for index, odd in zip(peers, oddness(compared), strict=True):
                result[index] = max(result[index], scarcity * odd)
    return result


def _comparisons(
    members: list[int], rows: list[list[str]]
) -> Iterator[tuple[list[int], list[list[str]]]]:
    """The lines of a family to compare with each other, and the cells to compare them by.

    Where short lines give a field and its value, a value is compared with those of its own field.
    """
    fields = defaultdict(list)
    if 1 < len(rows[members[0]]) <= _LONGEST_FIELD:
        for index in members:
            fields[tuple(rows[index][:-1])].append(index)
    common = [peers for peers in fields.values() if len(peers) >= _MANY_VALUES]
    if sum(map(len, common)) < 0.8 * len(members):
        yield members, [rows[index] for index in members]
        return
    yield members, [rows[index][:-1] for index in members]
    for peers in common:
        yield peers, [rows[index][-1:] for index in peers]


def _typical(sizes: Iterable[int]) -> int:
    """The size of the group that the median member is in."""
    ordered = sorted(sizes)
    return ordered[bisect(list(accumulate(ordered)), sum(ordered) / 2)]


def oddness(family: list[list[str]]) -> list[float]:
    """The rarity of each row's rarest cell."""
    result = [1.0] * len(family)
    if len(family) < _SMALLEST_FAMILY:
        return result
    for column in zip(*family, strict=True):
        for view in _views(column):
            counts = Counter(view)
            typical = _typical(counts.values())
            if min(counts.values()) < typical:
                result = list(map(max, result, (typical / counts[value] for value in view)))
    return result


def _views(column: Sequence[str]) -> Iterable[Sequence[Hashable]]:
    """Ways in which cells may be alike, so that one can stand out where no two are equal."""
    yield column
    values = list(dict.fromkeys(column))
    if len(values) == 1:
        return
    shapes = _DIGITS.sub("0", "\n".join(values))
    for forms in {shapes, _LATER_WORDS.sub("", shapes)}:
        form_of = dict(zip(values, forms.split("\n"), strict=True))
        yield list(map(form_of.__getitem__, column))
    if "" in values:
        yield list(map(bool, column))
    if _NUMBER.fullmatch(column[len(column) // 2]) or _NUMBER.fullmatch(column[-1]):
        yield _far_out(column)


def _far_out(column: Sequence[str]) -> list[bool]:
    """Whether each cell is a number that a wide gap parts from the bulk of the column."""
    matches = map(_NUMBER.fullmatch, column)
    numbers = [float(match[1].replace(",", "")) if match else None for match in matches]
    ordered = sorted(number for number in numbers if number is not None)
    edge = len(ordered) // 10 + 1
    if len(ordered) <= 2 * edge:
        return [False] * len(column)
    spread = ordered[-edge - 1] - ordered[edge]
    above = (a for a, b in pairwise(ordered[-edge - 1 :]) if b - a > spread)
    below = (b for b, a in pairwise(ordered[edge::-1]) if b - a > spread or 0 <= a < b / 5)
    low = next(below, ordered[0])
    high = next(above, ordered[-1])
    return [number is not None and not low <= number <= high for number in numbers]
