"""The worth of each line of data: a table, a status listing or a plan.

Rare lines come first, headings before the details under them. Common lines follow from the top,
so the budget is always spent.
"""

import re

from satchel.distill._rarity import rarities
from satchel.distill._signals import Signal
from satchel.distill._survey import Line
from satchel.distill._tables import Table

_RARE = 2.0
_FIRST, _UNCOMMON, _COMMON, _EVENT = range(4)  # best first

_MARGIN = re.compile(r"[\s+~/-]*+")  # a plan's marks stand in the indentation
_ASIDE = re.compile(r"[\s#]*+\(.*\)$")


def rank_entries(lines: list[Line], table: Table | None) -> list[float]:
    texts = [line.text for line in lines]
    if table:
        rows = list(map(table.cells, texts))
        depths = [0] * len(lines)
    else:
        rows = list(map(str.split, texts))
        depths = list(map(_depth, texts))
    header = texts.index(table.header) if table and table.header in texts else None

    places = []
    for index, (line, rarity) in enumerate(zip(lines, rarities(rows, depths), strict=True)):
        if index == header or line.signal >= Signal.LOGGED:
            places.append((_FIRST, 0, -rarity))
        elif line.group.noise:
            places.append((_EVENT, 0, 0.0))
        elif rarity >= _RARE and not _ASIDE.match(line.text):
            places.append((_UNCOMMON, depths[index], -rarity))
        else:
            places.append((_COMMON, depths[index], 0.0))

    worth = [0.0] * len(lines)
    for turn, index in enumerate(sorted(range(len(lines)), key=places.__getitem__), 1):
        worth[index] = 1 / turn
    if not table:
        _lift_headings(texts, depths, worth)
    return worth


def _depth(text: str) -> int:
    margin = _MARGIN.match(text)
    return len(margin[0].expandtabs()) // 2 if margin else 0


def _lift_headings(texts: list[str], depths: list[int], worth: list[float]) -> None:
    """A detail says little without the heading that it stands under."""
    headings: list[int] = []
    for index, depth in enumerate(depths):
        if not _ASIDE.match(texts[index]):
            headings = [above for above in headings if depths[above] < depth] + [index]
            for above in headings:
                worth[above] = max(worth[above], worth[index])
