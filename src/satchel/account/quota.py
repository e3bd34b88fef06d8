"""What requests take of a subscription's quota, which no provider publishes.

A request's load has two parts, both at its model's price for fresh input: `reads` from the cache,
and the `rest`, which is other input and the output. A meter counts the rest in full, and a read at
some weight. `listed` is the same request at list prices.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from satchel.account.allowance import allowance_for
from satchel.base.cuts import LOST_OUTPUT
from satchel.base.models import HOUR, Model, PlanLimit
from satchel.store import CAUSES, Receipt, with_and_without
from satchel.text.jsonio import Json

READ_WEIGHT = 0.01  # as users have fitted the meter of a Claude subscription
ENOUGH_READINGS = 20
_T = 2.1  # Student's t at 95% for the fewest that are enough
_WIDEST_MARGIN = 0.25  # of a weight, which lies between 0 and 1
_SLOT = HOUR // 2  # a limit is told in whole percent, so it needs a while to move
_PARTS = ("reads", "rest", "listed")
_FIRST_WRITE = CAUSES.index("new")
_USUAL = Model("")
_EVERY_CLIENT = "*"
Sums = defaultdict[str, float]
Point = tuple[float, float, float]  # reads, rest and the limit's rise


class Reading(NamedTuple):
    """The last word on a limit in one slot of time."""

    time: float
    client: str
    limit: PlanLimit


Readings = dict[str, Reading]  # by client, window and slot


def loads(receipts: Sequence[Receipt]) -> Sums:
    """The load of those on a plan by client, side and part, once lost requests are allowed for."""
    sums = Sums(float)
    for receipt in filter(lambda each: each.trace.on_plan, receipts):
        sides = with_and_without(_billed(receipt), _estimated(receipt), observed=receipt.observed)
        for side, load in zip(("with", "without"), sides, strict=True):
            for part, amount in zip(_PARTS, load, strict=True):
                for client in (receipt.trace.client, _EVERY_CLIENT):
                    sums[f"{client} {side} {part}"] += amount * _price(receipt)
    return sums


def shares_saved(loads: Sums, weight: float = READ_WEIGHT, client: str = _EVERY_CLIENT) -> Json:
    """The share saved on a meter with this weight, and at list prices. A loss is negative."""

    def saved(**weights: float) -> float:
        managed, alone = (
            sum(loads[f"{client} {side} {part}"] * weights[part] for part in weights)
            for side in ("with", "without")
        )
        return round(1 - managed / alone, 4) if alone > 0 else 0

    return {"meter": saved(reads=weight, rest=1), "list_prices": saved(listed=1)}


def spent(receipts: Sequence[Receipt]) -> Sums:
    """The billed load of those on a plan, by client, slot of time and part."""
    sums = Sums(float)
    for receipt in filter(lambda each: each.trace.on_plan, receipts):
        slot = int(receipt.time // _SLOT)
        for part, amount in zip(_PARTS[:2], _billed(receipt), strict=False):
            sums[f"{receipt.trace.client} {slot} {part}"] += amount * _price(receipt)
    return sums


def readings_in(receipts: Iterable[Receipt]) -> Readings:
    told = (Reading(r.time, r.trace.client, each) for r in receipts for each in r.trace.plan_limits)
    return {f"{r.client} {r.limit.window} {int(r.time // _SLOT)}": r for r in told}


def own_fits(readings: Readings, spent: Sums, loads: Sums) -> Iterator[Json]:
    """For each client with enough readings: a read's weight on its meter, and the saving by that.

    A reading counts if there was one in the slot before, and the limit is neither reset nor full.
    Of a client's limits, the one that gives the narrowest interval is taken.
    """
    points: dict[str, dict[str, list[Point]]] = defaultdict(lambda: defaultdict(list))
    for time, client, limit in readings.values():
        slot = int(time // _SLOT)
        earlier = readings.get(f"{client} {limit.window} {slot - 1}")
        before = earlier.limit if earlier else None
        if before and before.used <= limit.used < 1 and time < (before.resets_at or math.inf):
            reads, rest = (spent[f"{client} {slot} {part}"] for part in _PARTS[:2])
            points[client][limit.window].append((reads, rest, limit.used - before.used))
    for client, windows in sorted(points.items()):
        margin, weight, window = min((*_fit(each), window) for window, each in windows.items())
        if margin < _WIDEST_MARGIN and -margin <= weight <= 1 + margin:
            ends = [min(1, max(0, weight + way * margin)) for way in (0, -1, 1)]
            saved, *saved_ends = (shares_saved(loads, end, client)["meter"] for end in ends)
            yield {
                "client": client,
                "window": window,
                "readings": len(windows[window]),
                "read_weight": round(ends[0], 4),
                "interval": [round(end, 4) for end in ends[1:]],
                "saved_share": saved,
                "saved_share_interval": sorted(saved_ends),
            }


def _fit(points: list[Point]) -> tuple[float, float]:
    """The margin of a read's weight at 95%, and that weight.

    This is least squares with two terms. The margin is infinite if they cannot be told apart.
    """

    def product(one: int, other: int) -> float:
        return sum(point[one] * point[other] for point in points)

    reads = product(0, 0)
    both = product(0, 1)
    rest = product(1, 1)
    determinant = reads * rest - both**2
    if len(points) < ENOUGH_READINGS or determinant <= 1e-6 * reads * rest:
        return math.inf, 0
    per_read = (rest * product(0, 2) - both * product(1, 2)) / determinant
    per_rest = (reads * product(1, 2) - both * product(0, 2)) / determinant
    errors = (rise - per_read * read - per_rest * other for read, other, rise in points)
    noise = _T * math.hypot(*errors) / math.sqrt((len(points) - 2) * determinant)
    if per_rest <= noise * math.sqrt(reads):  # it may be 0, and then the weight could be anything
        return math.inf, 0
    weight = per_read / per_rest
    return noise / per_rest * math.sqrt(rest + 2 * weight * both + weight**2 * reads), weight


def _price(receipt: Receipt) -> float:
    """A model with no known price counts as one at a dollar a million."""
    return (receipt.dollars_per_million or 1) / 1e6


def _billed(receipt: Receipt) -> tuple[float, float, float]:
    split = receipt.trace.unmanaged_split if receipt.observed else receipt.trace.split
    output = split[0] if split else receipt.output * _USUAL.output
    unread = receipt.billed.tokens - receipt.cache_read
    return receipt.cache_read, unread + output, receipt.billed.cost


def _estimated(receipt: Receipt) -> tuple[float, float, float]:
    """A receipt has no count of this side's uncached tokens. Its split has what they cost."""
    trace = receipt.trace
    tokens, cost = receipt.estimated
    splits = with_and_without(trace.split, trace.unmanaged_split, observed=receipt.observed)
    billed_writes, writes = (sum(split[_FIRST_WRITE:]) for split in splits)
    unread: float = receipt.billed.tokens - receipt.cache_read
    output = _billed(receipt)[1] - unread
    if splits[1]:
        unread = unread * writes / billed_writes if billed_writes else writes / _USUAL.long_write
        output = splits[1][0]
    if trace.look_up and not receipt.observed:  # the client alone would not have made it
        tokens = 0
    unread = min(tokens, unread)
    lost = allowance_for(receipt)
    requests = lost.requests if receipt.observed else -lost.requests
    return (
        tokens - unread + requests * lost.tokens_each,
        unread + output + requests * LOST_OUTPUT * (_USUAL.output + 1),
        cost + requests * lost.cost_each,
    )
