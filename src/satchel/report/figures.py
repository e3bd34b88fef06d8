"""Sums receipts into the figures that `stats` and the dashboard show."""

import statistics

from satchel.models import HOUR
from satchel.report.records import by_conversation
from satchel.report.tally import Tallies, Tally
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


def figures(receipts: list[Receipt]) -> Json:
    return figures_of(_tallies(receipts))


def figures_of(tallies: Tallies) -> Json:
    """Where there are receipts of both kinds, the figures are those of the managed requests.

    `observed` then holds those of the rest. Otherwise it is None.
    """
    managed, observed = _of_one_kind(tallies.managed, "without"), None
    if tallies.observed.receipts:
        observed = _of_one_kind(tallies.observed, "with")
    if observed and not tallies.managed.receipts:
        return observed | {"observed": None}
    return managed | {"observed": observed}


def subagent_share(receipts: list[Receipt]) -> float | None:
    """None where there is no parent to compare with."""
    tallies = _tallies(receipts)
    tallies.managed.add(tallies.observed)
    return _subagent_share(tallies.managed)


def _tallies(receipts: list[Receipt]) -> Tallies:
    total = Tallies()
    for conversation in by_conversation(receipts).values():
        total.add(Tallies.of(conversation))
    return total


def _of_one_kind(tally: Tally, estimated_side: str) -> Json:
    """Both sides are net: summaries, look-ups and cache rewrites are all on the receipts."""
    without = _side(tally, tally.unmanaged_tokens, tally.unmanaged_peak, tally.unmanaged_dollars)
    managed = _side(tally, tally.tokens, tally.peak, tally.dollars)
    weights = tally.sloped_requests
    early = {
        "slope": round(tally.weighted_slopes / weights) if weights else None,
        "cache_hit_rate": _share(tally.cache_read, tally.sent_tokens),
        "cuts_per_hour": round(tally.cuts / max(1, tally.seconds_at_work / HOUR), 2),
        "subagent_share": _subagent_share(tally),
    }
    return {
        "conversations": tally.conversations,
        "requests": tally.requests,
        "turns": tally.turns,
        "without": without,
        "with": managed,
        "estimated": [estimated_side] if tally.receipts else [],
        "saved_share": {
            unit: _share((without[unit] or 0) - (managed[unit] or 0), without[unit])
            for unit in ("tokens", "dollars")
        },
        "unpriced_requests": tally.receipts - tally.priced,
        "cuts": tally.cuts,
        "look_ups": tally.look_ups,
        "summaries": tally.summaries,
        "keep_alives": tally.keep_alives,
        "first_token_seconds": _first_token(sorted(tally.first_token_seconds)),
        **early,
        "warnings": _warnings(early, settled=tally.longest_thread >= ENOUGH_REQUESTS),
    }


def _subagent_share(tally: Tally) -> float | None:
    total, parents = tally.sent_tokens, tally.parents_tokens
    return _share(total - parents, total) if parents else None


def _side(tally: Tally, tokens: int, peak: int, dollars: float) -> Json:
    """Dollars leave out models with no price."""
    return {
        "tokens": tokens + tally.other_input,
        "peak": peak,
        "dollars": round(dollars, 6) if tally.priced else None,
    }


def _share(part: float, whole: float | None) -> float | None:
    return round(part / whole, 4) if whole else None


def _first_token(waits: list[float]) -> Json | None:
    if not waits:
        return None
    slow = waits[int(0.95 * len(waits))]
    return {"median": round(statistics.median(waits), 3), "p95": round(slow, 3)}


def _warnings(early: Json, *, settled: bool) -> list[str]:
    raised = {
        "slope": settled and early["slope"] > STEEP_SLOPE,
        "cache_hit_rate": settled and (early["cache_hit_rate"] or 0) < LOW_HIT_RATE,
        "cuts_per_hour": early["cuts_per_hour"] >= MANY_CUTS_AN_HOUR,
        "subagent_share": (early["subagent_share"] or 0) > HIGH_SUBAGENT_SHARE,
    }
    return [name for name, is_raised in raised.items() if is_raised]
