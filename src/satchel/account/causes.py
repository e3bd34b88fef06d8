"""What one conversation's dollars went on: by cause, and by the tool whose results they carried."""

from collections import defaultdict
from collections.abc import Iterable

from satchel.account.quota import Sums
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


def by_cause(receipts: Iterable[Receipt], *, is_managed: bool) -> Sums:
    """The dollars of the side with Satchel, or without it, by cause. They add up to that side's."""
    dollars = Sums(float)
    splits: dict[float, list[float]] = defaultdict(list)  # by price, one split after another
    for receipt in receipts:
        trace = receipt.trace
        split = trace.split if is_managed else trace.unmanaged_split
        is_look_up = is_managed and trace.look_up
        if split and not is_look_up:
            splits[receipt.dollars_per_million or 0] += split
            continue
        side = receipt.managed if is_managed else receipt.unmanaged
        if side.cost:
            dollars[_only_cause(receipt) if is_managed else "unsplit"] += receipt.dollars(side.cost)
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


def by_tool(requests: list[Receipt], *, is_managed: bool) -> Sums:
    """The dollars that each tool's results took, on the side with Satchel or without it.

    A result is written once, then carried by each request up to the next cut or compaction.
    """
    dollars = Sums(float)
    carried = 0.0  # what a token costs in the requests that follow
    later_size = 0  # of the next request
    for request in reversed(requests):
        trace = request.trace
        split = trace.split if is_managed else trace.unmanaged_split
        if trace.side or not split or not request.dollars_per_million:
            continue
        size = (request.managed if is_managed else request.unmanaged).tokens
        price = request.dollars_per_million / 1e6
        _, head, history, new, pauses, changes, _ = split
        if later_size < _COMPACTED * size:
            carried = 0
        added = trace.added
        for arrival in trace.arrivals if is_managed else ():
            added -= arrival.tokens - arrival.shown_tokens
        each = carried + price * new / added if added > 0 else carried
        for arrival in trace.arrivals:
            dollars[arrival.tool] += (arrival.shown_tokens if is_managed else arrival.tokens) * each
        if size > added:
            carried += price * (head + history + pauses + changes) / (size - added)
        later_size = 0 if is_managed and request.cut else size
    return dollars
