"""Compares the conversations that the trial managed with those that it left alone.

Both sides are what really happened. A conversation is the unit, since it is what was drawn.
"""

import math
import statistics
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from satchel.account import Tallies, Tally
from satchel.text.amounts import short
from satchel.text.jsonio import Json

ENOUGH_CONVERSATIONS = 10  # on each side
_T = 2.26  # Student's t at 95% for the fewest that are enough, and so a little wide for more


class _Conversation(NamedTuple):
    messages: int
    dollars: float
    tokens: int
    requests: int
    files_read_again: int


# Each measure's label, and how its amounts are written.
_MEASURES = {
    "dollars": ("Dollars", "{:,.3f}".format),
    "tokens": ("Input tokens", short),
    "requests": ("Requests", "{:,.1f}".format),
    "files_read_again": ("Files read again", "{:,.2f}".format),
}


def comparison(families: Iterable[Tallies]) -> Json | None:
    """The two sides' figures; None if no trial has run. A family includes its subagents."""
    managed: list[_Conversation] = []
    unmanaged: list[_Conversation] = []
    has_run = False
    is_priced = True
    for family in families:
        has_run = has_run or bool(family.managed.in_trial or family.observed.in_trial)
        for tally, side in ((family.managed, managed), (family.observed, unmanaged)):
            if tally.receipts == family.receipts and _was_in_trial_throughout(tally):
                sums = tally.billed.dollars, tally.billed.tokens + tally.other_input, tally.requests
                side.append(_Conversation(tally.turns, *sums, tally.files_read_again))
                is_priced = is_priced and tally.priced == tally.receipts
    if not has_run:
        return None
    measures = [name for name in _MEASURES if is_priced or name != "dollars"]
    enough = min(len(managed), len(unmanaged)) >= ENOUGH_CONVERSATIONS
    return {
        "conversations": {"managed": len(managed), "unmanaged": len(unmanaged)},
        "enough": enough,
        "per_message": {
            name: _compared(managed, unmanaged, name, enough=enough) for name in measures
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
        label, form = _MEASURES[name]
        line = f"{label}: {form(found['managed'])} managed, {form(found['unmanaged'])} unmanaged"
        if found["interval"]:
            low, high = found["interval"]
            unsure = ", which may be chance" if low <= 0 <= high else ""
            line += f"; {found['change']:+.0%} ({low:+.0%} to {high:+.0%}){unsure}"
        yield f"{line}."


def _was_in_trial_throughout(tally: Tally) -> bool:
    return bool(tally.began_in_trial and tally.turns) and tally.in_trial == tally.requests


def _compared(
    managed: list[_Conversation], unmanaged: list[_Conversation], measure: str, *, enough: bool
) -> Json:
    """One measure on both sides, and its change as a share. With too few, the change is None."""
    ours = _per_message(managed, measure)
    theirs = _per_message(unmanaged, measure)
    found: Json = {"managed": ours, "unmanaged": theirs, "change": None, "interval": None}
    if enough and ours and theirs:
        errors = _error(managed, measure, ours), _error(unmanaged, measure, theirs)
        factor = math.exp(_T * math.hypot(*errors))
        ratio = ours / theirs
        found["change"] = round(ratio - 1, 4)
        found["interval"] = [round(ratio / factor - 1, 4), round(ratio * factor - 1, 4)]
    return found


def _per_message(side: list[_Conversation], measure: str) -> float | None:
    messages = sum(each.messages for each in side)
    return sum(getattr(each, measure) for each in side) / messages if messages else None


def _error(side: list[_Conversation], measure: str, rate: float) -> float:
    """The standard error of a ratio of two sums, as a share of that ratio."""
    residuals = [getattr(each, measure) - rate * each.messages for each in side]
    mean = statistics.fmean(getattr(each, measure) for each in side)
    return float(statistics.stdev(residuals) / math.sqrt(len(side)) / mean)
