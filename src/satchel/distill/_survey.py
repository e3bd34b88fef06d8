"""One pass over the input that keeps the lines that may be worth showing, and counts the rest."""

from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass
from itertools import compress

from satchel.distill._data import is_event
from satchel.distill._kinds import QUOTED, Kind, is_quoted
from satchel.distill._repeats import families, odd_rows, shapes_of
from satchel.distill._signals import Signal, noise_of, signals_in
from satchel.distill._tables import Table

ROUTINE = 8  # this many like lines are a routine
_BULK = 200  # of a routine this common, only a few samples are kept
_MOST_GROUPS = 100_000
_EDGE = 10  # lines at each end of a section that are always kept
_REPORT = 25  # lines kept from each failure on
_MANY = 50  # like lines enough for one of them to be odd


@dataclass(slots=True, eq=False)
class Group:
    """Lines that are alike."""

    count: int = 0
    noise: bool = False  # known to be harmless: passing tests, downloads

    @property
    def routine(self) -> bool:
        return self.count >= (ROUTINE // 2 if self.noise else ROUTINE)


@dataclass(slots=True, eq=False)
class Line:
    number: int
    text: str
    blanks: int  # blank lines directly above
    signal: Signal
    group: Group


class Survey:
    """The lines kept so far, none of them blank, and totals for the whole input."""

    def __init__(self, kind: Kind, table: Table | None) -> None:
        self.kind: Kind = kind
        self.table = table
        self.kept: list[Line] = []
        self.lines = 0
        self.chars = 0
        self.routine_chars = 0
        self.changes = 0  # a diff's added and removed lines
        self.trailing_blanks = 0
        self._groups: dict[int, Group] = {}  # by the hash of a key, which may be long

    def add(self, lines: list[str], redrawn: int) -> None:
        """Takes in the next section."""
        self.chars += sum(map(len, lines)) + len(lines) + redrawn
        self.routine_chars += redrawn
        signals = signals_in(lines)
        groups = [Group(1)] * len(lines)
        wanted: Container[int] = range(len(lines))
        if self.kind in QUOTED:
            signals = {i: s for i, s in signals.items() if not is_quoted(lines[i], self.kind)}
            self.changes += sum(map(is_change, lines))
        elif self.table:  # a cell is never a failure
            signals = {i: s for i, s in signals.items() if not self.table.holds(lines[i])}
        elif self.kind == "data":  # only the events among its entries are routine
            for index in compress(range(len(lines)), map(is_event, lines)):
                groups[index] = Group(1, noise=True)
                self.routine_chars += len(lines[index]) + 1
        elif lines:
            groups, wanted = self._group(lines, signals)
        for index, text in enumerate(lines):
            is_blank = not text.strip()
            if index in wanted and not is_blank:
                number = self.lines + index + 1
                signal = signals.get(index, Signal.NONE)
                self.kept.append(Line(number, text, self.trailing_blanks, signal, groups[index]))
            self.trailing_blanks = self.trailing_blanks + 1 if is_blank else 0
        self.lines += len(lines)

    def _group(self, lines: list[str], signals: dict[int, Signal]) -> tuple[list[Group], set[int]]:
        """Each line's group, and the indexes of the lines to keep."""
        members = defaultdict(list)
        for index, key in enumerate(_keys(lines, signals)):
            members[key].append(index)
        if len(self._groups) > _MOST_GROUPS:
            common = [item for item in self._groups.items() if item[1].routine]
            self._groups = dict(common[: _MOST_GROUPS // 2])

        every = range(len(lines))
        wanted = {*every[:_EDGE], *every[-_EDGE:]}
        groups = [Group()] * len(lines)
        for key, indexes in members.items():
            group = self._groups.get(hash(key))
            if group is None:
                group = self._groups[hash(key)] = Group(0, isinstance(key, str))
            group.count += len(indexes)
            for index in indexes:
                groups[index] = group
            if len(indexes) >= _MANY and not group.noise:
                for row in odd_rows([lines[index] for index in indexes]):
                    groups[indexes[row]] = Group(1)
                    group.count -= 1
                    wanted.add(indexes[row])
            if not group.routine or signals.get(indexes[0], Signal.NONE) >= Signal.FAILED:
                wanted.update(indexes)
                continue
            self.routine_chars += sum([len(lines[index]) + 1 for index in indexes[1:]])
            in_bulk = group.noise or group.count >= _BULK
            wanted.update(indexes[:3] + indexes[-3:] if in_bulk else indexes)
        for index, signal in signals.items():
            if signal >= Signal.CASE:  # a failure's report may repeat from one failure to the next
                wanted.update(every[max(0, index - 2) : index + _REPORT])
        return groups, wanted


def is_change(line: str) -> bool:
    """Whether a line of a diff is added or removed."""
    return line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- "))


def _keys(lines: list[str], signals: dict[int, Signal]) -> list[object]:
    """For each line a key that it shares with the lines like it.

    The key is the line's signal and shape, or else its sort of noise, its family or its shape.
    """
    shapes = shapes_of(lines)
    examples = dict(zip(shapes, lines, strict=True))
    noise = {shape: name for shape, line in examples.items() if (name := noise_of(line))}
    counts = {shape: n for shape, n in Counter(shapes).items() if shape not in noise}
    names: dict[bytes, object] = {**families(counts), **noise}
    keys = list(map(names.get, shapes, shapes))
    for index, signal in signals.items():
        if signal != Signal.PASSED or shapes[index] not in noise:
            keys[index] = (signal, shapes[index])
    # A diff amid other output: no changed line is like another.
    patch = next((shapes.index(s) for s in examples if s.startswith(b"diff --git ")), len(lines))
    for index in range(patch, len(lines)):
        if is_change(lines[index]):
            keys[index] = (index, lines[index])
    return keys
