"""The account in sentences, which the terminal and the page both show."""

import time
from collections.abc import Iterator

from satchel.report.trial import ENOUGH_CONVERSATIONS
from satchel.store import LOST_AT_WORST
from satchel.text.amounts import money, short
from satchel.text.jsonio import Json

_MEASURES = {
    "dollars": ("Dollars", "{:,.3f}".format),
    "tokens": ("Input tokens", short),
    "requests": ("Requests", "{:,.1f}".format),
    "files_read_again": ("Files read again", "{:,.2f}".format),
}


def moment(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def headline(found: Json) -> str:
    unit = found["unit"]
    saved, share = found["saved"][unit], found["saved_share"][unit]
    if "with" in found["estimated"]:
        verb = "Could have lost" if saved < 0 else "Could have saved"
    else:
        verb = "Lost" if saved < 0 else "Saved"
    return f"{verb} about {_amount(abs(saved), unit)}" + (f" ({abs(share):.0%})" if share else "")


def details(found: Json) -> Iterator[str]:
    """What follows the headline: the two sides, the range, and what the dollars mean."""
    unit = found["unit"]
    without, managed = (_amount(found[side][unit], unit) for side in ("without", "with"))
    if "with" in found["estimated"]:
        yield f"{without} without Satchel, against about {managed} with it."
    else:
        yield f"{managed} with Satchel, against about {without} for the client alone."
    if found["cuts"]:
        worst, best = (_amount(found[f"saved_at_{end}"][unit], unit) for end in ("worst", "best"))
        yield (
            f"That allows for requests that the agent loses after a cut. With {LOST_AT_WORST} lost "
            f"each time the saving is {worst}, and with none {best}."
        )
    if observed := found["observed"]:
        billed = _amount(observed["without"][observed["unit"]], observed["unit"])
        yield f"A further {billed} went unmanaged. {headline(observed)} on that."
    yield from _about_dollars(found)


def _about_dollars(found: Json) -> Iterator[str]:
    if found["with"]["dollars"] is None:
        yield "No price is known for these models, so there are no dollars."
        return
    if found["unit"] == "tokens":
        yield (
            "On a subscription, dollars are list prices that you do not pay: "
            f"{money(found['with']['dollars'])} with Satchel, "
            f"{money(found['without']['dollars'])} without. They count a token from the cache for "
            "less than a new one, as your plan's limits may."
        )
    elif found["plan_requests"]:
        yield "Part of this was on a subscription: there, these are list prices that you don't pay."
    if found["unpriced_requests"]:
        yield f"Dollars leave out {found['unpriced_requests']:,} request(s) with no known price."


def plan_limit(limit: Json) -> str:
    resets = f"; it resets at {moment(limit['resets_at'])}" if limit["resets_at"] else ""
    return (
        f"Your plan's {limit['window']} limit ({limit['client']}) was {limit['used']:.0%} used at "
        f"{moment(limit['time'])}{resets}."
    )


def trial(compared: Json) -> Iterator[str]:
    counts = compared["conversations"]
    opening = f"{counts['managed']:,} managed and {counts['unmanaged']:,} unmanaged conversation(s)"
    if not compared["enough"]:
        yield f"{opening} are too few to compare: each side needs {ENOUGH_CONVERSATIONS}."
        return
    yield f"{opening}, for each message that you typed, with 95% intervals:"
    for name, found in compared["per_message"].items():
        label, form = _MEASURES[name]
        line = f"{label}: {form(found['managed'])} managed, {form(found['unmanaged'])} unmanaged"
        if found["interval"]:
            low, high = found["interval"]
            unsure = ", which may be chance" if low <= 0 <= high else ""
            line += f"; {found['change']:+.0%} ({low:+.0%} to {high:+.0%}){unsure}"
        yield f"{line}."


def _amount(amount: float, unit: str) -> str:
    return money(amount) if unit == "dollars" else f"{short(amount)} input tokens"
