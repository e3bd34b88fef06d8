"""The page's data for one conversation: its account, and request by request."""

from collections.abc import Callable
from heapq import merge

from satchel.account import Tallies, allowance_for, by_conversation, thread
from satchel.report.account import Account, conversation_row
from satchel.store import CATEGORIES, CAUSES, Receipt
from satchel.text.jsonio import Json


def timeline(id_: str, receipts: list[Receipt], title_of: Callable[[str], str]) -> Json:
    """The page's data. `receipts` are the conversation's own and its subagents', and all count."""
    groups = by_conversation(receipts)
    parts = {name: Tallies(own) for name, own in groups.items()}
    account = Account(parts.values())
    own = groups.pop(id_, [])
    priced = any(receipt.dollars_per_million for receipt in receipts)
    in_order = list(merge(own, *groups.values(), key=lambda receipt: receipt.time))
    return conversation_row(id_, account.total, title_of(id_)) | {
        "account": account.report(is_all=False),
        "parts": [
            conversation_row(name, part, title_of(name)) | {"began": part.first_used}
            for name, part in parts.items()
        ],
        "priced": priced,
        "timeline": _requests(in_order, thread(own), priced=priced),
    }


def _requests(receipts: list[Receipt], numbered: list[Receipt], *, priced: bool) -> list[Json]:
    """The numbered requests, each with the running bill: in dollars, or in fresh input tokens.

    Beside managed requests, those that were only observed save nothing.
    """
    ids = set(map(id, numbered))
    only_observed = all(receipt.observed for receipt in receipts)
    requests: list[Json] = []
    bill = unmanaged_bill = 0.0
    for receipt in receipts:
        cost = receipt.estimated.cost if only_observed else receipt.billed.cost
        bill += receipt.dollars(cost) if priced else cost
        unmanaged = receipt.unmanaged.cost
        unmanaged_bill += receipt.dollars(unmanaged) if priced else unmanaged
        lost = allowance_for(receipt)
        if only_observed:
            bill += lost.requests * lost.dollars_each
        elif not receipt.observed:
            unmanaged_bill -= lost.requests * lost.dollars_each
        if id(receipt) in ids:
            requests.append(_request(receipt))
        if requests and receipt.trace.summary and receipt.conversation == numbered[0].conversation:
            requests[-1]["notes"].append(_note(receipt))
        if requests:
            requests[-1] |= {"bill": round(bill, 6), "unmanaged_bill": round(unmanaged_bill, 6)}
    return requests


def _request(receipt: Receipt) -> Json:
    trace = receipt.trace
    is_assumed = trace.compaction == "assumed"  # where the client was alone, nothing is
    return {
        "time": receipt.time,
        "step": trace.step,
        "notes": [],  # the requests for the model's note that followed it
        "observed": bool(receipt.observed),
        "tokens": receipt.managed.tokens,
        "unmanaged_tokens": receipt.unmanaged.tokens,
        "categories": _stack(receipt),
        "ratio": trace.ratio,
        "cache_hits": round(receipt.cache_read / max(1, receipt.billed.tokens), 4),
        "output": receipt.output,
        "cut": receipt.cut,
        "cut_figures": _cut_figures(receipt),
        "compaction": "" if receipt.observed and is_assumed else trace.compaction,
        "look_up": trace.look_up,
        "side": trace.side,
        "user_spoke": trace.user_spoke,
        "first_token_seconds": trace.first_token_seconds,
        "arrivals": [[a.tool, a.tokens, a.shown_tokens] for a in trace.arrivals],
        "head": trace.head,
        "page": trace.page,
    }


def _note(receipt: Receipt) -> Json:
    dollars = receipt.dollars(receipt.managed.cost)
    return {"model": receipt.model, "tokens": receipt.managed.tokens, "dollars": dollars}


def _stack(receipt: Receipt) -> list[int]:
    """The categories, scaled so that they add up to the request's size."""
    sizes = [receipt.trace.categories.get(name, 0) for name in CATEGORIES]
    scaled = [size * receipt.managed.tokens // max(1, sum(sizes)) for size in sizes]
    scaled[sizes.index(max(sizes))] += receipt.managed.tokens - sum(scaled)
    return scaled


def _cut_figures(receipt: Receipt) -> Json | None:
    """What a cut cost, and what it saves on each later request. None if that is not on record."""
    cut = receipt.trace.cut_figures
    split = receipt.trace.split
    if not (receipt.cut and cut and split):
        return None
    hidden = max(0, cut.tokens_before - receipt.managed.tokens)
    return {
        "tokens_before": receipt.managed.tokens + hidden,
        "dollars": round(receipt.dollars(split[CAUSES.index("cuts")]), 6),
        "saves_each": round(receipt.dollars(hidden * cut.read_price), 6),
    }
