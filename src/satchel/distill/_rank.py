"""How much each line is worth showing. A line worth 0 is left out even when there is room."""

from collections import Counter
from collections.abc import Callable

from satchel.distill._entries import rank_entries
from satchel.distill._kinds import QUOTED, file_of, folder_of
from satchel.distill._outcome import best_failure
from satchel.distill._report import rank_report
from satchel.distill._signals import Signal, is_client_header
from satchel.distill._survey import Line, Survey, is_change

ESSENTIAL = 1000.0


def rank(survey: Survey) -> list[float]:
    """The worth of each line that the survey has kept."""
    lines = survey.kept
    if not lines:
        return []
    match survey.kind:
        case "data":
            worth = rank_entries(lines, survey.table)
        case "code":  # source is read from the top
            worth = [1 / line.number for line in lines]
        case "diff":
            worth = _rank_diff(lines)
        case "search" | "listing":
            worth = _in_turns(lines, file_of if survey.kind == "search" else folder_of)
        case _:
            worth = rank_report(lines)
    for index, line in enumerate(lines):
        if survey.kind in QUOTED and line.signal >= Signal.LOGGED:
            worth[index] += 10  # a failure that a command printed comes before what it quoted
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


def _rank_diff(lines: list[Line]) -> list[float]:
    """Every file's name, then the changes from the top, then their context."""
    worth = []
    for line in lines:
        if line.text.startswith(("diff ", "commit ", "Binary files ", "rename ")):
            tier = 3
        else:
            tier = 2 if line.text.startswith(("+", "-", "@@")) else 0
        worth.append(tier + 1 / (line.number + 1))
    # A line of context is shorter than two markers, so it comes back nearest first.
    for index in range(1, len(lines) - 1):
        if is_change(lines[index - 1].text) or is_change(lines[index + 1].text):
            worth[index] += 1 if worth[index] < 1 else 0
    return worth


def _in_turns(lines: list[Line], owner: Callable[[str], str | None]) -> list[float]:
    """The first lines of every owner come before the later lines of any.

    A line with no owner is a remark of the command's, and comes first.
    """
    turns: Counter[str | None] = Counter()
    worth = []
    for line in lines:
        name = owner(line.text)
        turns[name] += 1
        share = 1 / turns[name]
        if name is None:
            share += 2 if line.signal else 1
        worth.append(share)
    return worth
