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
    "summaries": "Notes by the model",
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
    splits: dict[float, list[float]] = defaultdict(list)  # by price, one split after another
    is_managed, split_of = side.is_managed, side.split
    for receipt in priced:
        split = split_of(receipt)
        if split and not (is_managed and receipt.trace.look_up):
            splits[receipt.dollars_per_million or 0] += split
        elif cost := side.cost(receipt):
            dollars[_only_cause(receipt) if is_managed else "unsplit"] += receipt.dollars(cost)
    for price, costs in splits.items():
        for at, cause in enumerate(CAUSES):
            dollars[cause] += sum(costs[at :: len(CAUSES)]) * price / 1e6
    return dollars


def _only_cause(receipt: Receipt) -> str:
    trace = receipt.trace
    if trace.look_up:
        return "look_ups"
    if trace.keep_alive:
        return "keep_alives"
    return "summaries" if trace.summary else "unsplit"


def by_tool(requests: list[Receipt], side: Side) -> dict[str, float]:
    """A result is written once, then carried by each request up to the next cut or compaction."""
    dollars: dict[str, float] = defaultdict(float)
    carried, later_size = 0.0, 0  # what a token costs in the requests that follow; the next's size
    is_managed, _, tokens_of, split_of, result_tokens = side
    for request in reversed(requests):
        trace, split = request.trace, split_of(request)
        if trace.side or not (split and request.dollars_per_million):
            continue
        size, price, added = tokens_of(request), request.dollars_per_million / 1e6, trace.added
        _, head, history, new, pauses, changes, _ = split
        if later_size < _COMPACTED * size:
            carried = 0
        for arrival in trace.arrivals if is_managed else ():
            added -= arrival.tokens - arrival.shown_tokens
        each = carried + price * new / added if added > 0 else carried
        for arrival in trace.arrivals:
            dollars[arrival.tool] += result_tokens(arrival) * each
        if size > added:
            carried += price * (head + history + pauses + changes) / (size - added)
        later_size = 0 if is_managed and request.cut else size
    return dollars
