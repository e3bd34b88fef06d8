"""The dashboard's data: a conversation in the list, and request by request. It holds no content."""

from satchel.report.figures import figures
from satchel.store import CATEGORIES, Receipt
from satchel.tally import thread
from satchel.text.jsonio import Json


def listing(receipts: list[Receipt]) -> Json:
    last = (thread(receipts) or receipts)[-1]
    return {
        "id": last.conversation,
        "project": last.project,
        "model": last.model,
        "last": receipts[-1].time,
        "receipts": len(receipts),
        "figures": figures(receipts),
    }


def timeline(receipts: list[Receipt]) -> Json:
    """The running bill is in dollars, or, with no price, in units of one fresh input token.

    Beside managed requests, those that were only observed save nothing.
    """
    priced = any(receipt.dollars_per_million for receipt in receipts)
    numbered = {id(receipt) for receipt in thread(receipts)}
    requests: list[Json] = []
    bill = unmanaged_bill = 0.0
    only_observed = all(receipt.observed for receipt in receipts)
    for receipt in receipts:
        cost = receipt.cost if only_observed else receipt.billed_cost
        bill += receipt.dollars(cost) if priced else cost
        unmanaged = receipt.unmanaged_cost
        unmanaged_bill += receipt.dollars(unmanaged) if priced else unmanaged
        if id(receipt) in numbered:
            requests.append(_request(receipt))
        if requests:
            requests[-1] |= {"bill": round(bill, 6), "unmanaged_bill": round(unmanaged_bill, 6)}
    return listing(receipts) | {"priced": priced, "requests": requests}


def _request(receipt: Receipt) -> Json:
    trace = receipt.trace
    return {
        "time": receipt.time,
        "observed": bool(receipt.observed),
        "tokens": receipt.tokens,
        "unmanaged_tokens": receipt.unmanaged_tokens,
        "categories": [trace.categories.get(name, 0) for name in CATEGORIES],
        "cache_hits": round(receipt.cache_read / max(1, receipt.sent_tokens), 4),
        "output": receipt.output,
        "cut": receipt.cut,
        "look_up": trace.look_up,
        "side": trace.side,
        "user_spoke": trace.user_spoke,
        "first_token_seconds": trace.first_token_seconds,
        "arrivals": [[a.tool, a.tokens, a.shown_tokens] for a in trace.arrivals],
        "head": trace.head,
        "page": trace.page,
    }
