"""Sums receipts into the figures that `stats` and the dashboard show."""

import statistics
from dataclasses import dataclass
from itertools import pairwise

from satchel.models import HOUR
from satchel.report.records import by_conversation, thread
from satchel.store import Receipt
from satchel.text.jsonio import Json

NOTE = (
    "~ marks an estimate: the client alone, with its own compaction, or, where Satchel only "
    "observed, the side with Satchel. Tokens are input. Dollars are input and output at list "
    "prices, net of cache rewrites, summaries, keep-alives and look-ups."
)
# Where the early warnings begin.
STEEP_SLOPE = 2_000
LOW_HIT_RATE = 0.7
MANY_CUTS_AN_HOUR = 3
HIGH_SUBAGENT_SHARE = 0.6
ENOUGH_REQUESTS = 20  # every conversation starts steep and uncached
_LONGEST_PAUSE = 600  # a longer one counts as this much work


@dataclass(frozen=True)
class _Side:
    tokens: int
    peak: int
    dollars: float | None  # leaves out models with no price


def figures(receipts: list[Receipt]) -> Json:
    """What was saved and what could have been are never added together.

    Where there are receipts of both kinds, the figures are those of the managed requests, and
    `observed` holds those of the rest. Otherwise it is None.
    """
    managed = [receipt for receipt in receipts if not receipt.observed]
    observed = [receipt for receipt in receipts if receipt.observed]
    if managed and observed:
        return _of_one_kind(managed) | {"observed": _of_one_kind(observed)}
    return _of_one_kind(receipts) | {"observed": None}


def _of_one_kind(receipts: list[Receipt]) -> Json:
    """Both sides are net: summaries, look-ups and cache rewrites are all on the receipts."""
    threads = [thread(group) for group in by_conversation(receipts).values()]
    requests = [receipt for requests in threads for receipt in requests]
    without = _side([(r.unmanaged_tokens, r.unmanaged_cost) for r in receipts], receipts)
    managed = _side([(r.tokens, r.cost) for r in receipts], receipts)
    cuts, total = (
        sum(bool(receipt.cut) for receipt in receipts),
        sum(receipt.sent_tokens for receipt in receipts),
    )
    early = {
        "slope": _slope(threads),
        "cache_hit_rate": _share(sum(receipt.cache_read for receipt in receipts), total),
        "cuts_per_hour": round(cuts / max(1, _hours(threads)), 2),
        "subagent_share": subagent_share(receipts),
    }
    return {
        "conversations": len(threads),
        "requests": len(requests),
        "turns": sum(r.trace.user_spoke and not r.conversation.agent for r in requests),
        "without": vars(without),
        "with": vars(managed),
        "estimated": sorted({"with" if receipt.observed else "without" for receipt in receipts}),
        "saved_share": {
            "tokens": _share(without.tokens - managed.tokens, without.tokens),
            "dollars": _share((without.dollars or 0) - (managed.dollars or 0), without.dollars),
        },
        "unpriced_requests": sum(receipt.dollars_per_million is None for receipt in receipts),
        "cuts": cuts,
        "look_ups": sum(receipt.trace.look_up for receipt in receipts),
        "summaries": sum(receipt.trace.summary for receipt in receipts),
        "keep_alives": sum(receipt.trace.keep_alive for receipt in receipts),
        "first_token_seconds": _first_token(requests),
        **early,
        "warnings": _warnings(early, threads),
    }


def subagent_share(receipts: list[Receipt]) -> float | None:
    """None where there is no parent to compare with."""
    parents = sum(receipt.sent_tokens for receipt in receipts if not receipt.conversation.agent)
    total = sum(receipt.sent_tokens for receipt in receipts)
    return _share(total - parents, total) if parents else None


def _side(amounts: list[tuple[int, float]], receipts: list[Receipt]) -> _Side:
    priced = [
        receipt.dollars(cost)
        for (_, cost), receipt in zip(amounts, receipts, strict=True)
        if receipt.dollars_per_million is not None
    ]
    sizes = [tokens for tokens, _ in amounts]
    tokens = sum(sizes) + sum(receipt.trace.other_input for receipt in receipts)
    return _Side(tokens, max(sizes, default=0), round(sum(priced), 6) if priced else None)


def _share(part: float, whole: float | None) -> float | None:
    return round(part / whole, 4) if whole else None


def _slope(threads: list[list[Receipt]]) -> int | None:
    """Each conversation's least-squares line, weighted by its number of requests."""
    sizes = [
        [receipt.sent_tokens for receipt in requests] for requests in threads if len(requests) > 1
    ]
    slopes = [statistics.linear_regression(range(len(line)), line).slope for line in sizes]
    return round(statistics.fmean(slopes, [len(line) for line in sizes])) if sizes else None


def _hours(threads: list[list[Receipt]]) -> float:
    pauses = (abs(b.time - a.time) for requests in threads for a, b in pairwise(requests))
    return sum(min(pause, _LONGEST_PAUSE) for pause in pauses) / HOUR


def _first_token(requests: list[Receipt]) -> Json | None:
    waits = sorted(s for r in requests if (s := r.trace.first_token_seconds) is not None)
    if not waits:
        return None
    slow = waits[int(0.95 * len(waits))]
    return {"median": round(statistics.median(waits), 3), "p95": round(slow, 3)}


def _warnings(early: Json, threads: list[list[Receipt]]) -> list[str]:
    settled = any(len(requests) >= ENOUGH_REQUESTS for requests in threads)
    raised = {
        "slope": settled and early["slope"] > STEEP_SLOPE,
        "cache_hit_rate": settled and (early["cache_hit_rate"] or 0) < LOW_HIT_RATE,
        "cuts_per_hour": early["cuts_per_hour"] >= MANY_CUTS_AN_HOUR,
        "subagent_share": (early["subagent_share"] or 0) > HIGH_SUBAGENT_SHARE,
    }
    return [name for name, is_raised in raised.items() if is_raised]
