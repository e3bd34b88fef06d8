"""Fit the lines of most worth into the budget, in their own order, with each gap marked."""

from bisect import bisect_left
from collections.abc import Iterable

from satchel.distill._rank import ESSENTIAL
from satchel.distill._reader import shorten
from satchel.distill._signals import Signal
from satchel.distill._survey import Group, Line, Survey, is_change

_MOST_BLANKS = 12  # a longer run of blank lines is a gap
_MOST_MISSES = 25
_NOTE_ROOM = 48


def gap_marker(first: int, last: int, remark: str = "") -> str:
    span = f"line {first}" if first == last else f"lines {first}-{last}"
    return f"[… {span}{remark}]"


def render(survey: Survey, worth: list[float], budget: int) -> str:
    page = _Page(survey, budget)
    wanted = [index for index, value in enumerate(worth) if value > 0]
    if sum(len(survey.kept[index].text) for index in wanted) <= budget:
        text = page.write({index: survey.kept[index].text for index in wanted})
        if len(text) <= budget:
            return text
    wanted.sort(key=worth.__getitem__, reverse=True)
    text = page.write(page.choose(wanted, worth))
    return text if len(text) <= budget else "…"[:budget]


class _Page:
    def __init__(self, survey: Survey, budget: int) -> None:
        self._survey = survey
        self._budget = budget
        # The kept lines, then a stand-in for the end, then one for the start (index -1).
        last = survey.kept[-1].number if survey.kept else 0
        end = Line(survey.lines + 1, "", 0, Signal.NONE, Group())
        end.blanks = survey.trailing_blanks if last else survey.lines
        self._lines = [*survey.kept, end, Line(0, "", 0, Signal.NONE, Group())]
        self._end = len(survey.kept)

    def choose(self, best_first: list[int], worth: list[float]) -> dict[int, str]:
        """Take lines in order of worth while they fit, with the markers that they cause."""
        noted = self._budget > 8 * _NOTE_ROOM and self._note(())
        room = self._budget - (_NOTE_ROOM if noted else 0) + 1 - self._cost(-1, self._end)
        # A few long lines may share the whole budget. Among many, none may crowd out the rest.
        width = max(160, self._budget // min(len(best_first) + 1, 5))
        taken = [-1, self._end]
        chosen = {}
        misses = 0
        untold = False  # a failure did not fit, so only another failure may be shown
        for index in best_first:
            line = self._lines[index]
            if untold and line.signal < Signal.LOGGED:
                continue
            place = bisect_left(taken, index)
            before = taken[place - 1]
            after = taken[place]
            markers = self._cost(before, index) + self._cost(index, after)
            markers -= self._cost(before, after)
            text = shorten(line.text, width, line.number)
            left = room - markers - 1
            must_be_shown = worth[index] >= ESSENTIAL and line.signal != Signal.FAILED
            if must_be_shown and len(text) > left >= 40:
                text = shorten(line.text, left, line.number)
            if len(text) <= left:
                taken.insert(place, index)
                chosen[index] = text
                room = left - len(text)
                untold = False
                continue
            untold = not chosen and line.signal >= Signal.LOGGED
            misses += 1
            if misses > _MOST_MISSES:
                break
        return chosen

    def write(self, chosen: dict[int, str]) -> str:
        rows: list[str] = []
        before = -1
        for index in sorted(chosen):
            rows += self._between(before, index)
            rows.append(chosen[index])
            before = index
        rows += self._between(before, self._end)
        text = "\n".join(rows)
        note = self._note(chosen)
        return f"{text}\n{note}" if note and len(text) + len(note) < self._budget else text

    def _cost(self, before: int, after: int) -> int:
        rows = self._between(before, after)
        return sum(map(len, rows)) + len(rows)

    def _between(self, before: int, after: int) -> list[str]:
        """What stands between two shown lines: nothing, a marker, or lines shorter than one."""
        above = self._lines[before]
        below = self._lines[after]
        first = above.number + 1
        last = below.number - 1
        if first > last:
            return []
        marker = gap_marker(first, last)
        if last - first < _MOST_BLANKS:
            rows: list[str] = []
            for line in self._lines[before + 1 : after + 1]:
                rows += [""] * line.blanks + [line.text]
            rows.pop()
            if len(rows) == last - first + 1 and sum(map(len, rows)) + len(rows) <= len(marker):
                return rows
        if above.group.routine and last - first >= 3:
            return [gap_marker(first, last, f"; {above.group.count} in all like the line above")]
        return [marker]

    def _note(self, chosen: Iterable[int]) -> str:
        """A closing line that owns up to changes or failures for which there was no room."""
        shown = [self._lines[index] for index in chosen]
        if self._survey.kind == "diff":
            missing = self._survey.changes - sum(is_change(line.text) for line in shown)
            return f"[{missing} changed lines not shown]" if missing else ""
        failures = {line.text for line in self._survey.kept if line.signal >= Signal.CASE}
        missing = len(failures - {line.text for line in shown})
        return f"[at least {missing} more failure lines not shown]" if missing else ""
