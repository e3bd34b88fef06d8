"""Turns sums of receipts into the figures that every report shows."""

from bisect import bisect_right
from itertools import accumulate

from satchel.account import causes, quota
from satchel.account.quota import Sums
from satchel.account.tally import Case, Tallies, Tally, share
from satchel.store import with_and_without
from satchel.text.jsonio import Json

NOTE = (
    "~ marks an estimate: the client alone, with its own compaction, or, where Satchel only "
    "observed, the side with Satchel. Tokens are input. Dollars are input and output at list "
    "prices, net of cache rewrites, notes, keep-alives, look-ups and lost requests."
)
_UNITS = ("tokens", "dollars")


def figures_of(tallies: Tallies) -> Json:
    """The figures of the managed requests, or of the observed if there are no others.

    With both kinds, `observed` holds the rest; else it is None. `billed_dollars` is of both.
    """
    has_both = tallies.managed.receipts and tallies.observed.receipts
    is_priced = tallies.managed.priced or tallies.observed.priced
    return _of_one_kind(tallies.main) | {
        "billed_dollars": round(tallies.billed_dollars, 6) if is_priced else None,
        "observed": _of_one_kind(tallies.observed) if has_both else None,
    }


def only_observed(found: Json) -> bool:
    """Whether these figures say what Satchel could have saved, and not what it saved."""
    return "with" in found["estimated"]


def only_on_plan(found: Json) -> bool:
    """Whether no dollars were paid, so that the answer is the saving of `quota`."""
    return found["quota"] is not None and found["unit"] == "tokens"


def split_of(tally: Tally) -> Json:
    """Dollars without and with Satchel: by cause, which add up to each side, and by tool."""
    managed, alone = with_and_without(tally.billed, tally.estimated, observed=tally.is_observed)
    ours = managed.causes.copy()
    theirs = alone.causes.copy()
    if tally.is_observed:
        ours["allowance"] = tally.lost["likely dollars"]
    else:
        theirs["allowance"] = -min(tally.lost["likely dollars"], alone.dollars)
    tools = sorted(alone.tools, key=lambda name: -alone.tools[name])

    def row(name: str, without: Sums, managed: Sums) -> Json:
        return {"name": name, "without": round(without[name], 6), "with": round(managed[name], 6)}

    return {
        "by_cause": [
            row(name, theirs, ours) | {"label": label}
            for name, label in causes.NAMES.items()
            if theirs[name] or ours[name]
        ],
        "by_tool": [row(name, alone.tools, managed.tools) for name in tools],
    }


def _of_one_kind(tally: Tally) -> Json:
    """A tally's figures. Both sides are net: notes, look-ups and rewrites are on the receipts."""
    managed, without = _sides(tally, "likely")
    saved = _saved(managed, without)
    estimated_side = "with" if tally.is_observed else "without"
    return {
        "conversations": tally.conversations,
        "requests": tally.requests,
        "turns": tally.turns,
        "without": without,
        "with": managed,
        "estimated": [estimated_side] if tally.receipts else [],
        "unit": "dollars" if tally.priced and tally.on_plan < tally.receipts else "tokens",
        "saved": saved,
        "saved_at_worst": _saved(*_sides(tally, "worst")),
        "saved_at_best": _saved(*_sides(tally, "best")),
        "saved_share": {unit: share(saved[unit] or 0, without[unit]) for unit in _UNITS},
        "quota": quota.shares_saved(tally.quota) if tally.on_plan else None,
        "unpriced_requests": tally.receipts - tally.priced,
        "plan_requests": tally.on_plan,
        "cuts": tally.cuts,
        "look_ups": tally.look_ups,
        "files_read_again": tally.files_read_again,
        "summaries": tally.summaries,
        "keep_alives": tally.keep_alives,
        "first_token_seconds": _first_token(tally.waits),
        **tally.early_figures,
        "warnings": tally.warnings,
    }


def _sides(tally: Tally, case: Case) -> list[Json]:
    """The figures with and without Satchel."""
    return [
        side | {"dollars": round(side["dollars"], 6) if tally.priced else None}
        for side in tally.sides(case)
    ]


def _saved(managed: Json, without: Json) -> Json:
    return {
        unit: None if without[unit] is None else round(without[unit] - managed[unit], 6)
        for unit in _UNITS
    }


def _first_token(waits: Sums) -> Json | None:
    if not waits:
        return None
    seconds = sorted(waits, key=float)
    counts = list(accumulate(waits[each] for each in seconds))
    median, p95 = (float(seconds[bisect_right(counts, at * counts[-1])]) for at in (0.5, 0.95))
    return {"median": median, "p95": p95}
