"""One pass over the input that keeps the lines that may be worth showing, and counts the rest."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import compress

from satchel.distill._data import Data, is_event
from satchel.distill._kinds import QUOTED, Kind, is_quoted
from satchel.distill._reader import Section
from satchel.distill._repeats import families, odd_rows, shapes_of
from satchel.distill._signals import OPENING, Signal, clued, noise_of, signal_of, signals_in

ROUTINE = 8  # this many like lines are a routine
_BULK = 200  # of a routine this common, only a few samples are kept
_MOST_GROUPS = 100_000
_EDGE = 10  # lines at each end of a section that are always kept
_REPORT = 25  # lines kept from each failure on
_MANY = 50  # like lines enough for one of them to be odd
_NONE = Signal.NONE
_ONES = bytes.maketrans(b"23456789", b"1" * 8)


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

    def __init__(self, kind: Kind, data: Data | None) -> None:
        self.kind: Kind = "data" if data else kind
        self.table = data.table if data else None
        self.kept: list[Line] = []
        self.lines = 0
        self.chars = 0
        self.routine_chars = 0
        self.changes = 0  # a diff's added and removed lines
        self.trailing_blanks = 0
        self._groups: dict[int, Group] = {}  # by the hash of a key, which may be long

    def add(self, section: Section) -> None:
        lines = section.lines
        self.lines += len(lines)
        self.chars += sum(map(len, lines)) + len(lines) + section.redrawn
        self.routine_chars += section.redrawn
        if not lines:
            return
        if self.kind in QUOTED:
            signals = {i: s for i, s in signals_in(lines) if not is_quoted(lines[i], self.kind)}
            groups = [Group(1)] * len(lines)
            wanted = set(range(len(lines)))
            self.changes += sum(map(is_change, lines)) if self.kind == "diff" else 0
        elif self.kind == "data":
            signals, groups = self._sort_data(lines)
            wanted = set(range(len(lines)))
        else:
            signals, groups, wanted = self._group(lines)
        for index in sorted(wanted):
            text = lines[index]
            if text.strip():
                follows_text = index and lines[index - 1].strip()
                blanks = 0 if follows_text else self._blanks_above(lines, index)
                signal = signals.get(index, _NONE)
                self.kept.append(Line(section.first + index, text, blanks, signal, groups[index]))
        self.trailing_blanks = self._blanks_above(lines, len(lines))

    def _blanks_above(self, lines: list[str], index: int) -> int:
        start = index
        while start and not lines[start - 1].strip():
            start -= 1
        return index - start + (0 if start else self.trailing_blanks)

    def _sort_data(self, lines: list[str]) -> tuple[dict[int, Signal], list[Group]]:
        """Each line's signal and group. A cell is never a failure, and only events are routine."""
        table = self.table
        groups = [Group(1)] * len(lines)
        if table:
            return {i: s for i, s in signals_in(lines) if not table.holds(lines[i])}, groups
        event = Group(1, noise=True)
        for index in compress(range(len(lines)), map(is_event, lines)):
            groups[index] = event
            self.routine_chars += len(lines[index]) + 1
        return dict(signals_in(lines)), groups

    def _group(self, lines: list[str]) -> tuple[dict[int, Signal], list[Group], set[int]]:
        """Each line's signal and group, and the indexes of the lines to keep."""
        signals, keys = _keys(lines)
        members = defaultdict(list)
        for index, key in enumerate(keys):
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
            if not group.routine or signals.get(indexes[0], _NONE) >= Signal.FAILED:
                wanted.update(indexes)
                continue
            self.routine_chars += sum([len(lines[index]) + 1 for index in indexes[1:]])
            in_bulk = group.noise or group.count >= _BULK
            wanted.update(indexes[:3] + indexes[-3:] if in_bulk else indexes)
        for index, signal in signals.items():
            if signal >= Signal.CASE:  # a failure's report may repeat from one failure to the next
                wanted.update(every[max(0, index - 2) : index + _REPORT])
        return signals, groups, wanted


def is_change(line: str) -> bool:
    """Whether a line of a diff is added or removed."""
    return line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- "))


def _keys(lines: list[str]) -> tuple[dict[int, Signal], list[object]]:
    """The signals by line index, and for each line a key that it shares with the lines like it.

    The key is the line's signal and shape, or else its sort of noise, its family or its shape.
    """
    shapes = shapes_of(lines)
    examples = dict(zip(shapes, lines, strict=True))
    signals = _signals(lines, shapes, examples)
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
    return signals, keys


def _signals(
    lines: list[str], shapes: list[bytes], examples: dict[bytes, str]
) -> dict[int, Signal]:
    """The signals by line index. Lines that differ only in non-zero digits are judged once."""
    distinct = list(examples)
    suspects = {distinct[index] for index in clued(b"\n".join(distinct))}
    suspects.update(compress(distinct, map(OPENING.match, examples.values())))
    judged: dict[bytes, Signal] = {}
    signals = {}
    for index in compress(range(len(lines)), map(suspects.__contains__, shapes)):
        key = lines[index].encode(errors="replace").translate(_ONES)
        signal = judged.get(key)
        if signal is None:
            signal = judged[key] = signal_of(lines[index])
        if signal:
            signals[index] = signal
    return signals
