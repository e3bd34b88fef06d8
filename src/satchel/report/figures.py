"""Sums receipts into the figures that `stats` and the dashboard show."""

import statistics

from satchel.store import Receipt
from satchel.tally import Tallies, Tally, share
from satchel.text.jsonio import Json

NOTE = (
    "~ marks an estimate: the client alone, with its own compaction, or, where Satchel only "
    "observed, the side with Satchel. Tokens are input. Dollars are input and output at list "
    "prices, net of cache rewrites, summaries, keep-alives and look-ups."
)


def figures(receipts: list[Receipt]) -> Json:
    return figures_of(Tallies.of_all(receipts))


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
    tallies = Tallies.of_all(receipts)
    tallies.managed.add(tallies.observed)
    return tallies.managed.subagent_share


def _of_one_kind(tally: Tally, estimated_side: str) -> Json:
    """Both sides are net: summaries, look-ups and cache rewrites are all on the receipts."""
    without = _side(tally, tally.unmanaged_tokens, tally.unmanaged_peak, tally.unmanaged_dollars)
    managed = _side(tally, tally.tokens, tally.peak, tally.dollars)
    return {
        "conversations": tally.conversations,
        "requests": tally.requests,
        "turns": tally.turns,
        "without": without,
        "with": managed,
        "estimated": [estimated_side] if tally.receipts else [],
        "saved_share": {
            unit: share((without[unit] or 0) - (managed[unit] or 0), without[unit])
            for unit in ("tokens", "dollars")
        },
        "unpriced_requests": tally.receipts - tally.priced,
        "cuts": tally.cuts,
        "look_ups": tally.look_ups,
        "summaries": tally.summaries,
        "keep_alives": tally.keep_alives,
        "first_token_seconds": _first_token(sorted(tally.first_token_seconds)),
        **tally.early_figures,
        "warnings": tally.warnings,
    }


def _side(tally: Tally, tokens: int, peak: int, dollars: float) -> Json:
    """Dollars leave out models with no price."""
    return {
        "tokens": tokens + tally.other_input,
        "peak": peak,
        "dollars": round(dollars, 6) if tally.priced else None,
    }


def _first_token(waits: list[float]) -> Json | None:
    if not waits:
        return None
    slow = waits[int(0.95 * len(waits))]
    return {"median": round(statistics.median(waits), 3), "p95": round(slow, 3)}
