"""The worth of each line of a log, a test run or an unknown text.

A line that signals a failure has a worth of its own, and casts a *glow* on the lines below and
above it, which fades with distance. So does the end of a command's output. Repetition takes worth
away. The numbers are tuned with `benchmarks/log_recall.py`.
"""

import re

from satchel.distill._signals import Signal, bare
from satchel.distill._survey import Group, Line

# By signal: a line's own worth, and the glow that it casts below and above.
_WEIGHTS = {
    Signal.NONE: (0.0, 0.0, 0.0),
    Signal.DONE: (0.0, 0.0, 0.0),
    Signal.PASSED: (0.5, 0.0, 0.0),
    Signal.WARNING: (0.1, 0.0, 0.0),
    Signal.MENTION: (1.0, 1.0, 0.3),
    Signal.LOGGED: (4.0, 1.5, 0.7),
    Signal.FAILED: (4.0, 0.5, 2.0),
    Signal.EXIT: (4.0, 0.0, 3.0),
    Signal.CASE: (14.0, 4.0, 0.7),
    Signal.CAUSE: (10.0, 3.0, 1.5),
    Signal.DIAGNOSTIC: (14.0, 3.0, 1.0),
}

# The share of a glow that is lost at each line.
_FADE_BELOW = 0.04
_FADE_ABOVE = 0.07
_FADE_END = 0.015
_FADE_NOISE = 0.3  # at a passing test, or across lines that were not kept

_END = 0.5  # the glow of the end of the text
_EXIT_END = 1.0  # the glow of the end of a failed command
_ISLAND = 0.2  # the worth of a line that breaks a routine
_PLAIN = 0.01  # the worth of any line that is not routine

_CROWD = 4.0  # after this many failures close together, a glow is halved
_RETOLD = 0.3  # the weight of a failed test's name where another line tells it better
_BREVITY = 0.3  # how strongly short lines are preferred
_FRAMES = 20.0  # after this many like lines within failures, their worth is halved
_BACKGROUND = 3.0  # the same, for like lines that also occur away from any failure
_FLOOR = 0.25  # a routine line of less worth is never shown
_SAMPLES = 5  # so many of the commonest routines are shown by one line each

_PYTEST = re.compile(
    r"_++ (?:ERROR at \w+ of )?(?P<report>\S++) _|(?:FAILED|ERROR) [^\s:]++::(?P<summary>\S++)"
    r"|[^\s:]++::(?P<progress>\S++) "
)
_FRAME = re.compile(r'(?:\[\w++\]|=)?\s++(?:at \S|#\d++ |from \S|File ")')
_PLACE = re.compile(r"\.\w{1,4}(?::\d|\", line \d)")


def rank_report(lines: list[Line]) -> list[float]:
    if not any(line.signal >= Signal.LOGGED for line in lines) and _is_varied(lines):
        return _rank_document(lines)
    below = _glow_below(lines)
    above = _glow_above(lines)
    worth = []
    for line, down, up in zip(lines, below, above, strict=True):
        own, _, _ = _WEIGHTS[line.signal]
        worth.append((down + up + _PLAIN) * (80 / (len(line.text) + 20)) ** _BREVITY + own)
    near = [down > _FLOOR / 2 or up > _END for down, up in zip(below, above, strict=True)]
    _discount_routine(lines, worth, near)
    headings = [index for index, line in enumerate(lines) if line.signal == Signal.CASE]
    _discount_retellings(lines, worth, headings)
    _complete_failures(lines, worth, headings)
    return worth


def _is_varied(lines: list[Line]) -> bool:
    """Whether this reads as a document: little routine, and no verdict."""
    routine = sum(line.group.routine for line in lines)
    plain = lines[-1].number < 3 * len(lines) and routine * 4 < len(lines)
    return plain and not any(line.signal == Signal.PASSED for line in lines)


def _rank_document(lines: list[Line]) -> list[float]:
    """Text with no failure in it is read from the top, with a glance at the end."""
    mentions = [line.signal for line in lines].count(Signal.MENTION)
    return [
        max(1 / (index + 1), 0.25 / (len(lines) - index))
        + (line.signal == Signal.MENTION and mentions <= _SAMPLES)
        for index, line in enumerate(lines)
    ]


def _glow_below(lines: list[Line]) -> list[float]:
    """What each line is worth as part of the report of a failure above it."""
    glows = []
    glow = crowd = 0.0
    previous = 0
    for line in lines:
        broken = line.group.noise or line.number - line.blanks != previous + 1
        glow *= 1 - (_FADE_NOISE if broken else _FADE_BELOW)
        previous = line.number
        glows.append(glow)
        _, cast, _ = _WEIGHTS[line.signal]
        crowd *= 0.995
        glow = max(glow, cast / (1 + crowd / _CROWD))
        crowd += 1 if line.signal >= Signal.CASE else 0
    return glows


def _glow_above(lines: list[Line]) -> list[float]:
    """What each line is worth for leading up to a failure or an end, or for breaking a routine."""
    glows = []
    glow = island = 0.0
    ending = _END
    following = lines[-1].number + 1
    for line in reversed(lines):
        broken = line.group.noise or line.number + 1 != following
        glow *= 1 - (_FADE_NOISE if broken else _FADE_ABOVE)
        ending *= 1 - _FADE_END
        island = _ISLAND if broken else island * 0.7
        following = line.number - line.blanks
        glows.append(glow + ending + (island if line.group.count == 1 else 0.0))
        _, _, cast = _WEIGHTS[line.signal]
        glow = max(glow, cast)
        if line.signal == Signal.EXIT:
            ending = _EXIT_END
    return glows[::-1]


def _discount_routine(lines: list[Line], worth: list[float], near: list[bool]) -> None:
    """Like lines go, but for a sample and for those that belong to a failure (a stack's frames)."""
    members: dict[Group, list[int]] = {}
    for index, line in enumerate(lines):
        if line.group.count > 3 and line.signal not in (Signal.CASE, Signal.DIAGNOSTIC):
            members.setdefault(line.group, []).append(index)
    routines = sorted((group for group in members if group.routine), key=lambda g: -g.count)
    for place, group in enumerate(routines):
        indexes = members[group]
        first = indexes[0]
        first_worth = worth[first]
        is_frame = _FRAME.match(lines[first].text)
        elsewhere = 0 if is_frame else group.count - sum(near[index] for index in indexes)
        background = 0.05 if group.noise else 1 / (1 + elsewhere / _BACKGROUND)
        for turn, index in enumerate(sorted(indexes, key=worth.__getitem__, reverse=True)):
            value = worth[index] * background / (1 + turn / _FRAMES)
            worth[index] = value if value > _FLOOR and near[index] else 0.0
        if lines[first].signal:
            worth[first] = first_worth
        if place < _SAMPLES:
            worth[first] = max(worth[first], _FLOOR)


def _discount_retellings(lines: list[Line], worth: list[float], headings: list[int]) -> None:
    """pytest names a failed test up to three times. The one that brings the message comes first."""
    tellings: dict[str, list[tuple[int, int]]] = {}
    for index in headings:
        text = bare(lines[index].text)
        if match := _PYTEST.match(text):
            name = (match["report"] or match["summary"] or match["progress"]).replace("::", ".")
            complete = match["summary"] and " - " in text and not text.endswith("...")
            merit = 2 if complete else 1 if match["report"] else 0
            tellings.setdefault(name, []).append((merit, index))
    for told in tellings.values():
        best = max(told)[0]
        for merit, index in told:
            worth[index] *= 1 if merit == best else _RETOLD


def _complete_failures(lines: list[Line], worth: list[float], headings: list[int]) -> None:
    """A failed test's heading is of little use without its message and its place."""
    for heading, following in zip(headings, [*headings[1:], len(lines)], strict=False):
        report = range(heading + 1, min(following, heading + 120))
        message = next((i for i in report if lines[i].signal >= Signal.CAUSE), None)
        if message is None:
            message = next((i for i in report[:6] if lines[i].signal == Signal.MENTION), None)
        # The place nearest to the message: a trace may run towards it or away from it.
        centre = message or heading
        around = [i for i in report if abs(i - centre) < 30]
        places = [i for i in around if _PLACE.search(lines[i].text, 0, 300)]
        place = min(places, key=lambda i: abs(i - centre), default=None)
        pointer = next((i for i in around if lines[i].text.lstrip().startswith("> ")), None)
        for index, share in ((message, 0.99), (place, 0.3), (pointer, 0.3)):
            if index is not None and not lines[index].group.noise:
                worth[index] = max(worth[index], worth[heading] * share)
