"""How much each line is worth showing. A line worth 0 is left out even when there is room."""

from collections import Counter
from collections.abc import Callable

from satchel.distill._kinds import Kind, file_of
from satchel.distill._outcome import best_failure
from satchel.distill._signals import Signal, is_client_header
from satchel.distill._survey import Group, Line, is_change

ESSENTIAL = 1000.0

# What a signal is worth: for its own line, for the lines below it and for the lines above it.
_WORTH = {
    Signal.NONE: (0.0, 0.0, 0.0),
    Signal.PASSED: (0.5, 0.0, 0.0),
    Signal.WARNING: (0.1, 0.05, 0.0),
    Signal.MENTION: (1.0, 0.5, 0.3),
    Signal.LOGGED: (3.0, 1.5, 0.7),
    Signal.FAILED: (4.0, 0.5, 2.0),
    Signal.EXIT: (4.0, 0.0, 3.0),
    Signal.CASE: (12.0, 4.0, 0.7),
    Signal.CAUSE: (8.0, 3.0, 1.5),
    Signal.DIAGNOSTIC: (12.0, 3.0, 1.0),
}
_FADE_BELOW = 0.95  # per line
_FADE_ABOVE = 0.93
_FADE_GAP = 0.7  # across lines that were not kept
_END = 1.0  # what being last is worth
_EARLY = 0.15  # the weight of a signal far from the end of a failed command
_REACH = 150  # the distance, in kept lines, at which that weight is halfway
_DUPLICATE = 0.2
_PLAIN = 0.01
_ROUTINE_FLOOR = 0.1
_LONG = 200
_SAMPLES = 5


def rank(lines: list[Line], kind: Kind) -> list[float]:
    if not lines:
        return []
    worth = _RANKERS.get(kind, _rank_report)(lines)
    for order, index in enumerate(_essentials(lines)):
        worth[index] = max(worth[index], ESSENTIAL * (1 + 1 / (order + 1)))
    return worth


def _essentials(lines: list[Line]) -> list[int]:
    """The lines that say how things ended, most telling first."""
    edges = sorted({*range(len(lines))[:8], *range(len(lines))[-2:]})
    headers = [index for index in edges if is_client_header(lines[index].text)]
    marked = [(index, line.signal, line.text) for index, line in enumerate(lines) if line.signal]
    last = {signal: index for index, signal, _ in marked}
    end = next((i for i in reversed(range(len(lines))) if i not in headers), None)
    ordered = [
        *(index for index in headers if lines[index].signal),
        last.get(Signal.FAILED),
        best_failure(marked),
        last.get(Signal.EXIT),
        *headers,
        last.get(Signal.PASSED),
        end,
    ]
    return [index for index in ordered if index is not None]


def _rank_report(lines: list[Line]) -> list[float]:
    """Logs, test runs and unknown text: failures, the lines around them, and whatever is rare."""
    weights = _signal_weights(lines)
    above = _glow_above(lines, weights)
    worth = []
    seen: set[str] = set()
    groups: set[Group] = set()
    sampled = sorted({line.group: 0 for line in lines if line.group.routine}, key=_commonest)
    samples = set(sampled[:_SAMPLES])
    glow = 0.0
    previous = 0
    heading = 0.0  # the worth of a failed test's heading, until its message is found
    since_heading = 0
    for index, line in enumerate(lines):
        group, signal, text = line.group, line.signal, line.text
        glow *= _FADE_BELOW if line.number - line.blanks == previous + 1 else _FADE_GAP
        previous = line.number
        value = glow + above[index] + _PLAIN + 0.3 / (index + 1)
        if signal:
            own, below, _ = _WORTH[signal]
            value += own * weights[index]
            glow = max(glow, below * weights[index])
        stripped = text.strip()
        if stripped in seen:
            value *= _DUPLICATE
        seen.add(stripped)
        if len(text) > _LONG:
            value *= (_LONG / len(text)) ** 0.5
        if group.count >= 4 and group.routine and signal not in (Signal.CASE, Signal.DIAGNOSTIC):
            if group in groups or not signal:
                value *= 0.1 if group.noise else 8 / group.count
                value = value if value > _ROUTINE_FLOOR else 0.0
            if group not in groups and group in samples:
                value = max(value, 0.3)
            groups.add(group)
        since_heading += 1
        if signal == Signal.CASE:
            heading, since_heading = value, 0
        elif heading and (signal >= Signal.CAUSE or (since_heading == 1 and len(stripped) > 8)):
            value = max(value, heading * (0.99 if signal else 0.6))
            heading = 0.0 if signal else heading
        worth.append(value)
    return worth


def _commonest(group: Group) -> int:
    return -group.count


def _signal_weights(lines: list[Line]) -> list[float]:
    """Signals count for more near the end of a failed command, and less each time they recur."""
    weights = [0.0] * len(lines)
    end = len(lines)
    for index in reversed(range(len(lines))):
        line = lines[index]
        if signal := line.signal:
            if signal in (Signal.EXIT, Signal.FAILED):
                end = index
            early = 0.5 if signal >= Signal.CASE else _EARLY
            weight = early + (1 - early) * _REACH / (_REACH + end - index)
            weights[index] = weight / line.group.count ** (0.1 if signal >= Signal.CASE else 0.5)
    return weights


def _glow_above(lines: list[Line], weights: list[float]) -> list[float]:
    """What each line is worth for leading up to a failure, or to the end."""
    above = [0.0] * len(lines)
    glow = ending = _END
    following = lines[-1].number + 1
    for index in reversed(range(len(lines))):
        line = lines[index]
        glow *= _FADE_ABOVE if line.number + 1 == following else _FADE_GAP
        ending *= 0.985
        following = line.number - line.blanks
        above[index] = glow + ending
        if line.signal:
            glow = max(glow, _WORTH[line.signal][2] * weights[index])
            if line.signal == Signal.EXIT:
                ending = max(ending, _END * weights[index])
    return above


def _rank_code(lines: list[Line]) -> list[float]:
    """Source is read from the top."""
    return [_reported(line) + 1 / line.number for line in lines]


def _rank_diff(lines: list[Line]) -> list[float]:
    """Every file's name, then the changes from the top, then their context."""
    worth = []
    for line in lines:
        if line.text.startswith(("diff ", "commit ", "Binary files ", "rename ")):
            tier = 3
        else:
            tier = 2 if line.text.startswith(("+", "-", "@@")) else 0
        worth.append(_reported(line) + tier + 1 / (line.number + 1))
    # A line of context is shorter than two markers, so it comes back nearest first.
    for index in range(1, len(lines) - 1):
        if is_change(lines[index - 1].text) or is_change(lines[index + 1].text):
            worth[index] += worth[index] < 1
    return worth


def _in_turns(lines: list[Line], owner: Callable[[str], str]) -> list[float]:
    """The first lines of every owner come before the later lines of any."""
    turns: Counter[str] = Counter()
    worth = []
    for line in lines:
        name = owner(line.text)
        turns[name] += 1
        worth.append(_reported(line) + 1 / turns[name])
    return worth


def _folder_of(entry: str) -> str:
    if (branch := entry.find("── ")) >= 0:  # a drawn tree: each depth takes its turn
        return str(branch)
    return entry.rstrip("/").rpartition("/")[0]


def _reported(line: Line) -> float:
    """A failure that a command printed amid quoted content comes before the content."""
    return 10.0 if line.signal >= Signal.FAILED else 0.0


_RANKERS: dict[Kind, Callable[[list[Line]], list[float]]] = {
    "code": _rank_code,
    "diff": _rank_diff,
    "search": lambda lines: _in_turns(lines, file_of),
    "listing": lambda lines: _in_turns(lines, _folder_of),
}
