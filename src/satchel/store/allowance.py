"""What an estimate allows for the requests that an agent loses in finding its feet after a cut.

No receipt shows which requests those are, so their number is assumed. The allowance always goes on
the side that is an estimate, and against Satchel. Where Satchel only observed, they are added to
the side with Satchel. Where it managed they have been billed, so they come off the client alone.
"""

from typing import NamedTuple

from satchel.base.models import Model
from satchel.store.interface import Receipt

LOST_AT_A_TURN, LOST_IN_A_TURN, LOST_AT_WORST = 1, 3, 6  # requests after each cut; at best, none
_CALL_TOKENS = 150  # the output of such a request
_USUAL_PRICES = Model("")


class Allowance(NamedTuple):
    requests: int = 0
    tokens_each: int = 0
    dollars_each: float = 0
    at_worst: int = 0  # requests


def cost_of_a_call(model: Model) -> float:
    """To put out a short call and write it to the cache, in fresh input tokens."""
    return _CALL_TOKENS * (model.output + model.write)


def allowance_for(receipt: Receipt) -> Allowance:
    """Nothing unless the request was a cut."""
    if not receipt.cut:
        return Allowance()
    size = receipt.tokens if receipt.observed else receipt.unmanaged_tokens
    cut = receipt.trace.cut_figures
    read = cut.read_price if cut else _USUAL_PRICES.read
    call = cut.call_cost if cut else cost_of_a_call(_USUAL_PRICES)
    requests = LOST_AT_A_TURN if receipt.trace.user_spoke else LOST_IN_A_TURN
    most = LOST_AT_WORST
    if cut and cut.steps_since_last is not None and not receipt.observed:
        # The lost requests are among those that were made, and some of those did the work.
        most = min(most, cut.steps_since_last // 2)
    return Allowance(min(requests, most), size, receipt.dollars(size * read + call), most)
