"""What one conversation's dollars went on: by cause, and by the tool whose results they carried."""

from collections import defaultdict
from operator import attrgetter
from typing import NamedTuple

from satchel.store import CAUSES, Receipt

NAMES = {
    "output": "Output",
    "head": "System prompt and tools",
    "history": "History read again",
    "new": "New writes",
    "pauses": "Writes after a pause",
    "changes": "Writes after a change",
    "cuts": "Cuts",
    "look_ups": "Look-ups",
    "keep_alives": "Keep-alives",
    "summaries": "Summary calls",
    "unsplit": "Not split",
    "allowance": "Allowance for lost requests",
}
_COMPACTED = 0.6  # a request below this share of the one before no longer holds the old results


class Side(NamedTuple):
    """How to read one side of a receipt."""

    is_managed: bool
    cost: "attrgetter[float]"
    tokens: "attrgetter[int]"
    split: "attrgetter[tuple[float, ...]]"
    result_tokens: "attrgetter[int]"


WITH = Side(True, *map(attrgetter, ("cost", "tokens", "trace.split", "shown_tokens")))
WITHOUT = Side(
    False,
    *map(attrgetter, ("unmanaged_cost", "unmanaged_tokens", "trace.unmanaged_split", "tokens")),
)


def by_cause(priced: list[Receipt], side: Side) -> dict[str, float]:
    """The causes add up to the side's dollars."""
    dollars: dict[str, float] = defaultdict(float)
    only_cause = _only_cause if side.is_managed else _unsplit
    splits = defaultdict(list)  # by price
    for receipt in priced:
        if cause := only_cause(receipt):
            dollars[cause] += receipt.dollars(side.cost(receipt))
        else:
            splits[receipt.dollars_per_million or 0].append(side.split(receipt))
    for price, rows in splits.items():
        for cause, costs in zip(CAUSES, zip(*rows, strict=False), strict=False):
            dollars[cause] += sum(costs) * price / 1e6
    return dollars


def _only_cause(receipt: Receipt) -> str:
    """Empty if the cost has several."""
    trace = receipt.trace
    if trace.look_up:
        return "look_ups"
    if trace.keep_alive:
        return "keep_alives"
    return "summaries" if trace.summary else _unsplit(receipt)


def _unsplit(receipt: Receipt) -> str:
    return "" if receipt.trace.split else "unsplit"


def by_tool(requests: list[Receipt], side: Side) -> dict[str, float]:
    """A result is written once, then carried by each request up to the next cut or compaction."""
    dollars: dict[str, float] = defaultdict(float)
    carried, later_size = 0.0, 0  # what a token costs in the requests that follow; the next's size
    for request in reversed(requests):
        trace, split = request.trace, side.split(request)
        if trace.side or not (split and request.dollars_per_million):
            continue
        size, price, added = side.tokens(request), request.dollars_per_million / 1e6, trace.added
        _, head, history, new, pauses, changes, _ = split
        if later_size < _COMPACTED * size:
            carried = 0
        if side.is_managed:
            added -= sum(each.tokens - each.shown_tokens for each in trace.arrivals)
        for arrival in trace.arrivals:
            each = carried + price * new / max(1, added)
            dollars[arrival.tool] += side.result_tokens(arrival) * each
        carried += price * (head + history + pauses + changes) / max(1, size - added)
        later_size = 0 if side.is_managed and request.cut else size
    return dollars
