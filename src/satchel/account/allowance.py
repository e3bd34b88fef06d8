"""What an estimate allows for the requests that an agent loses in finding its feet after a cut.

No receipt shows which requests those are, so their number is the one that the timing assumes. The
allowance always goes on the estimated side, and against Satchel. Where Satchel only observed, they
are added to the side with Satchel. Where it managed they have been billed, so they come off the
client alone.
"""

from typing import NamedTuple

from satchel.base.models import Model
from satchel.context.timing import LOST_OUTPUT, LOST_REQUESTS, Stage
from satchel.store import Receipt

LOST_AT_WORST = 6  # requests after each cut; at best, none
_USUAL_PRICES = Model("")


class Allowance(NamedTuple):
    requests: int = 0
    tokens_each: int = 0
    cost_each: float = 0  # in fresh input tokens
    dollars_each: float = 0
    at_worst: int = 0  # requests


def cost_of_a_call(model: Model) -> float:
    """The cost of putting out a short call and writing it to the cache, in fresh input tokens."""
    return LOST_OUTPUT * (model.output + model.write)


def allowance_for(receipt: Receipt) -> Allowance:
    """The requests that are taken to be lost after this one. There are none unless it was a cut."""
    if not receipt.cut:
        return Allowance()
    size = receipt.estimated.tokens
    cut = receipt.trace.cut_figures
    read = cut.read_price if cut else _USUAL_PRICES.read
    call = cut.call_cost if cut else cost_of_a_call(_USUAL_PRICES)
    cost = size * read + call
    # A receipt does not tell whether a piece of work had just been done.
    stage = Stage.BETWEEN_TASKS if receipt.trace.user_spoke else Stage.IN_THE_MIDDLE
    steps = cut.steps_since_last if cut else None
    most = LOST_AT_WORST
    if receipt.was_cut and steps is not None:
        # The lost requests are among those that were made, and some of those did the work.
        most = min(most, steps // 2)
    return Allowance(min(LOST_REQUESTS[stage], most), size, cost, receipt.dollars(cost), most)
