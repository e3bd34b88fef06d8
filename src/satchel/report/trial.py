"""Compares the conversations that the trial managed with those that it left alone.

Both sides are what really happened. A conversation is the unit, since it is what was drawn.
"""

import math
import statistics
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from satchel.account import Tallies, Tally
from satchel.text.amounts import short
from satchel.text.jsonio import Json

ENOUGH_CONVERSATIONS = 10  # on each side
_T = 2.26  # Student's t at 95% for the fewest that are enough, and so a little wide for more


class _Measure(NamedTuple):
    label: str
    form: Callable[[float], str]
    of: Callable[[Tally], float]


_MEASURES = {
    "dollars": _Measure("Dollars", "{:,.3f}".format, lambda t: t.billed.dollars),
    "tokens": _Measure("Input tokens", short, lambda t: t.billed.tokens + t.other_input),
    "requests": _Measure("Requests", "{:,.1f}".format, lambda t: t.requests),
    "files_read_again": _Measure("Files read again", "{:.2f}".format, lambda t: t.files_read_again),
}


def has_drawn(conversation: Tallies) -> bool:
    return bool(conversation.managed.in_trial or conversation.observed.in_trial)


def comparison(families: Collection[Tallies]) -> Json | None:
    """The figures of these drawn conversations, each with its subagents. None if there are none."""
    if not families:
        return None
    managed = [each.managed for each in families if _stayed_on(each.managed, each)]
    unmanaged = [each.observed for each in families if _stayed_on(each.observed, each)]
    is_priced = all(tally.priced == tally.receipts for tally in managed + unmanaged)
    enough = min(len(managed), len(unmanaged)) >= ENOUGH_CONVERSATIONS
    return {
        "conversations": {"managed": len(managed), "unmanaged": len(unmanaged)},
        "enough": enough,
        "per_message": {
            name: _compared(managed, unmanaged, measure, enough=enough)
            for name, measure in _MEASURES.items()
            if is_priced or name != "dollars"
        },
    }


def sentences(compared: Json) -> Iterator[str]:
    counts = compared["conversations"]
    opening = f"{counts['managed']:,} managed and {counts['unmanaged']:,} unmanaged conversation(s)"
    if not compared["enough"]:
        yield f"{opening} are too few to compare: each side needs {ENOUGH_CONVERSATIONS}."
        return
    yield f"{opening}, for each message that you typed, with 95% intervals:"
    for name, found in compared["per_message"].items():
        label, form, _ = _MEASURES[name]
        line = f"{label}: {form(found['managed'])} managed, {form(found['unmanaged'])} unmanaged"
        if found["interval"]:
            low, high = found["interval"]
            unsure = ", which may be chance" if low <= 0 <= high else ""
            line += f"; {found['change']:+.0%} ({low:+.0%} to {high:+.0%}){unsure}"
        yield f"{line}."


def _stayed_on(side: Tally, family: Tallies) -> bool:
    """Whether the whole conversation, from its start, was in the trial and on this side of it."""
    is_whole = side.receipts == family.receipts and side.in_trial == side.requests
    return is_whole and bool(side.began_in_trial and side.turns)


def _compared(ours: list[Tally], theirs: list[Tally], measure: _Measure, *, enough: bool) -> Json:
    """One measure on both sides, and its change as a share. With too few, the change is None."""
    managed = _per_message(ours, measure)
    unmanaged = _per_message(theirs, measure)
    found: Json = {"managed": managed, "unmanaged": unmanaged, "change": None, "interval": None}
    if enough and managed and unmanaged:
        errors = _error(ours, measure, managed), _error(theirs, measure, unmanaged)
        factor = math.exp(_T * math.hypot(*errors))
        ratio = managed / unmanaged
        found["change"] = round(ratio - 1, 4)
        found["interval"] = [round(ratio / factor - 1, 4), round(ratio * factor - 1, 4)]
    return found


def _per_message(side: list[Tally], measure: _Measure) -> float | None:
    return sum(map(measure.of, side)) / sum(each.turns for each in side) if side else None


def _error(side: list[Tally], measure: _Measure, rate: float) -> float:
    """The standard error of a ratio of two sums, as a share of that ratio."""
    residuals = [measure.of(each) - rate * each.turns for each in side]
    mean = statistics.fmean(map(measure.of, side))
    return statistics.stdev(residuals) / math.sqrt(len(side)) / mean
