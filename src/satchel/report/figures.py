"""Turns sums of receipts into the figures that every report shows."""

import statistics

from satchel.account import causes
from satchel.account.tally import Dollars, Tallies, Tally, share
from satchel.store import Receipt
from satchel.text.jsonio import Json

NOTE = (
    "~ marks an estimate: the client alone, with its own compaction, or, where Satchel only "
    "observed, the side with Satchel. Tokens are input. Dollars are input and output at list "
    "prices, net of cache rewrites, notes, keep-alives, look-ups and lost requests."
)
_UNITS = ("tokens", "dollars")


def figures(receipts: list[Receipt]) -> Json:
    return figures_of(Tallies.of_all(receipts))


def figures_of(tallies: Tallies) -> Json:
    """Where there are receipts of both kinds, the figures are those of the managed requests.

    `observed` then holds those of the rest. Otherwise it is None. `billed_dollars` is of both.
    """
    main, estimated_side = main_kind(tallies)
    has_both = tallies.managed.receipts and tallies.observed.receipts
    is_priced = tallies.managed.priced or tallies.observed.priced
    return _of_one_kind(main, estimated_side) | {
        "billed_dollars": round(tallies.billed_dollars, 6) if is_priced else None,
        "observed": _of_one_kind(tallies.observed, "with") if has_both else None,
    }


def main_kind(tallies: Tallies) -> tuple[Tally, str]:
    """The managed requests, or the observed if there are no others; and their estimated side."""
    if tallies.observed.receipts and not tallies.managed.receipts:
        return tallies.observed, "with"
    return tallies.managed, "without"


def split_of(tallies: Tallies) -> Json:
    """Dollars without and with Satchel: by cause, which add up to each side, and by tool."""
    tally, estimated_side = main_kind(tallies)
    without, managed = Dollars(tally.unmanaged_causes), Dollars(tally.causes)
    if estimated_side == "with":
        managed["allowance"] = tally.lost_dollars
    else:
        without["allowance"] = -min(tally.lost_dollars, tally.unmanaged_dollars)
    tools = sorted(tally.unmanaged_tools, key=lambda name: -tally.unmanaged_tools[name])

    def row(name: str, without: Dollars, managed: Dollars) -> Json:
        amounts = {"without": without.get(name, 0), "with": managed.get(name, 0)}
        return {"name": name} | {side: round(amount, 6) for side, amount in amounts.items()}

    return {
        "by_cause": [
            row(name, without, managed) | {"label": label}
            for name, label in causes.NAMES.items()
            if without.get(name) or managed.get(name)
        ],
        "by_tool": [row(name, tally.unmanaged_tools, tally.tools) for name in tools],
    }


def subagent_share(receipts: list[Receipt]) -> float | None:
    """None where there is no parent to compare with."""
    tallies = Tallies.of_all(receipts)
    tallies.managed.add(tallies.observed)
    return tallies.managed.subagent_share


def _of_one_kind(tally: Tally, estimated_side: str) -> Json:
    """Both sides are net: notes, look-ups and cache rewrites are all on the receipts."""
    without, managed = _sides(tally, estimated_side, tally.lost_tokens, tally.lost_dollars)
    worst = _sides(tally, estimated_side, tally.worst_lost_tokens, tally.worst_lost_dollars)
    saved = _saved(without, managed)
    return {
        "conversations": tally.conversations,
        "requests": tally.requests,
        "turns": tally.turns,
        "without": without,
        "with": managed,
        "estimated": [estimated_side] if tally.receipts else [],
        "unit": "dollars" if tally.priced and tally.on_plan < tally.receipts else "tokens",
        "saved": saved,
        "saved_at_worst": _saved(*worst),
        "saved_at_best": _saved(*_sides(tally, estimated_side, 0, 0)),
        "saved_share": {unit: share(saved[unit] or 0, without[unit]) for unit in _UNITS},
        "unpriced_requests": tally.receipts - tally.priced,
        "plan_requests": tally.on_plan,
        "cuts": tally.cuts,
        "look_ups": tally.look_ups,
        "files_read_again": tally.files_read_again,
        "summaries": tally.summaries,
        "keep_alives": tally.keep_alives,
        "first_token_seconds": _first_token(sorted(tally.first_token_seconds)),
        **tally.early_figures,
        "warnings": tally.warnings,
    }


def _sides(
    tally: Tally, estimated_side: str, lost_tokens: int, lost_dollars: float
) -> tuple[Json, Json]:
    """Without and with Satchel, under this allowance. Dollars leave out models with no price."""

    def side(tokens: int, peak: int, dollars: float) -> Json:
        return {
            "tokens": max(0, tokens) + tally.other_input,
            "peak": peak,
            "dollars": round(max(0, dollars), 6) if tally.priced else None,
        }

    tokens, dollars = tally.unmanaged_tokens, tally.unmanaged_dollars
    if estimated_side == "with":
        managed = side(tally.tokens + lost_tokens, tally.peak, tally.dollars + lost_dollars)
        return side(tokens, tally.unmanaged_peak, dollars), managed
    without = side(tokens - lost_tokens, tally.unmanaged_peak, dollars - lost_dollars)
    return without, side(tally.tokens, tally.peak, tally.dollars)


def _saved(without: Json, managed: Json) -> Json:
    return {
        unit: None if without[unit] is None else round(without[unit] - managed[unit], 6)
        for unit in _UNITS
    }


def _first_token(waits: list[float]) -> Json | None:
    if not waits:
        return None
    slow = waits[int(0.95 * len(waits))]
    return {"median": round(statistics.median(waits), 3), "p95": round(slow, 3)}
