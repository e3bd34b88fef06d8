"""Which lines are alike, in any language and with no knowledge of the format.

A line's *shape* is the line without its digits. Shapes with the same first word and the same
number of words form a *family* when most of their columns hold few different words. A line with a
rare word, or a rare number, in such a steady column is not like the others.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import AnyStr

_RARE = 2  # a value seen this often, or less, is rare
_SMALLEST_FAMILY = 8
_WILD = 0.2  # a column with a larger share of rare values holds names or ids

_FOLD = bytes.maketrans(
    b'ABCDEFGHIJKLMNOPQRSTUVWXYZ,"=\t', b"abcdefghijklmnopqrstuvwxyz" + b" " * 4
)


def shapes_of(lines: list[str]) -> list[bytes]:
    return "\n".join(lines).encode(errors="replace").translate(_FOLD, b"0123456789").split(b"\n")


def families(counts: dict[bytes, int]) -> dict[bytes, bytes]:
    """The family name of each shape that has one, given how often each shape occurs."""
    candidates: dict[tuple[int, bytes], list[bytes]] = defaultdict(list)
    for shape, count in counts.items():
        if words := shape.split():
            copies = min(count, _RARE + 1)  # enough for its words not to count as rare
            candidates[len(words), words[0]] += [shape] * copies
    names = {}
    for (width, first), shapes in candidates.items():
        if len(shapes) < _SMALLEST_FAMILY:
            continue
        steady = wild = 0
        unlike: set[int] = set()
        for column in zip(*map(bytes.split, shapes), strict=True):
            rare = _rare_rows(column, _WILD)
            if rare is not None:
                steady += 1
                unlike.update(rare)
            else:  # in a script without spaces, one column holds many words
                wild += 1 if column[0].isascii() else 1 + len(column[0]) // 6
        # "Copying FILE" is a family if there is a lot of it. A list of "- ITEM" never is.
        is_plentiful = len(shapes) >= 100 and first != b"-"
        is_family = steady >= wild if is_plentiful else steady > wild
        if is_family:
            name = b"\n%d %s" % (width, first)
            names.update({shape: name for row, shape in enumerate(shapes) if row not in unlike})
    return names


def odd_rows(lines: list[str]) -> set[int]:
    """Among many like lines, those with a rare value where the rest agree: one 500 among 200s."""
    words = " ".join(lines).replace(",", " ").split()
    width, extra = divmod(len(words), len(lines))
    odd: set[int] = set()
    if extra:
        return odd
    for place in range(width):
        column = words[place::width]
        # The first and last of a counter or a clock are rare, but not odd.
        if len(set(column[:: len(column) // 40 + 1])) <= 5 and len(set(column)) <= 8:
            odd.update(_rare_rows(column, 0.05) or ())
    return odd


def _rare_rows(column: Sequence[AnyStr], most: float) -> list[int] | None:
    """The rows that hold a rare value, or None if they are more than the share `most`."""
    rare = {value for value, count in Counter(column).items() if count <= _RARE}
    if len(rare) > most * len(column):
        return None
    return [row for row, value in enumerate(column) if value in rare] if rare else []
