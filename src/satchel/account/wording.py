"""The account in sentences: for the reports, for `run`'s closing line, and inside a client.

All of them read the same figures, so they agree on the amounts and on their unit.
"""

import math
from collections.abc import Iterator
from itertools import takewhile

from satchel.account.allowance import LOST_AT_WORST, allowance_for
from satchel.account.figures import figures_of, only_observed, only_on_plan
from satchel.account.quota import READ_WEIGHT
from satchel.account.running import RunningTotal
from satchel.account.tally import Tallies
from satchel.base.cuts import plainly
from satchel.store import Receipt
from satchel.text.amounts import money, short, with_plan
from satchel.text.clip import counted
from satchel.text.jsonio import Json

# For a saving and for a loss where Satchel managed, then for each where it only observed.
_HEADLINE = ("Saved", "Lost", "Could have saved", "Could have lost")
_STATUS = ("saved {}", "cost {} more so far", "could save {}", "would cost {} more")
_MEASURES = {"meter": "fitted meter", "list_prices": "list prices"}


def headline(found: Json) -> str:
    if only_on_plan(found):
        return f"{_of_quota(found).capitalize()} of plan usage"
    if _is_under_a_cent(found):
        return "Less than a cent either way"
    unit = found["unit"]
    saved = found["saved"][unit]
    share = found["saved_share"][unit]
    line = f"{_verdict(_HEADLINE, found, saved)} about {_amount(abs(saved), unit)}"
    return f"{line} ({abs(share):.0%})" if share else line


def _is_under_a_cent(found: Json) -> bool:
    return found["unit"] == "dollars" and not round(found["saved"]["dollars"], 2)


def _of_quota(found: Json) -> str:
    """A subscription's saving, from the worse of its two measures to the better."""
    ends = sorted((share, _MEASURES[name]) for name, share in found["quota"].items())
    first, second = (f"{abs(share):.1%} ({measure})" for share, measure in ends)
    (worse, _), (better, _) = ends
    link = "or saved" if worse < 0 < better else "to"
    return f"{_verdict(_HEADLINE, found, worse).lower()} {first} {link} {second}"


def details(found: Json) -> Iterator[str]:
    """What follows the headline: the two sides, the range, and what the dollars mean."""
    if found["quota"]:
        part = "" if only_on_plan(found) else f"The part on a subscription {_of_quota(found)}. "
        yield (
            f"{part}The weights of a plan's limits are not published. Users have fitted Claude's "
            f"meter with a token from the cache at {READ_WEIGHT} of a new one; list prices count "
            "it for more. On a subscription, dollars are list prices that you do not pay."
        )
    is_priced = found["with"]["dollars"] is not None
    yield from _comparison(found, "dollars" if is_priced else "tokens")
    observed = found["observed"]
    if observed:
        billed = _amount(observed["without"][observed["unit"]], observed["unit"])
        yield f"A further {billed} went unmanaged. {headline(observed)} on that."
    if not is_priced:
        yield "No price is known for these models, so there are no dollars."
    elif found["unpriced_requests"]:
        yield f"Dollars leave out {found['unpriced_requests']:,} request(s) with no known price."


def _comparison(found: Json, unit: str) -> Iterator[str]:
    without, managed = (_amount(found[side][unit], unit) for side in ("without", "with"))
    if only_observed(found):
        yield f"{without} without Satchel, against about {managed} with it."
    else:
        yield f"{managed} with Satchel, against about {without} for the client alone."
    if found["cuts"]:
        worst, best = (_amount(found[f"saved_at_{end}"][unit], unit) for end in ("worst", "best"))
        yield (
            f"If the agent lost {LOST_AT_WORST} requests after each cut, the saving is {worst}; "
            f"if none, {best}."
        )


def closing_line(total: RunningTotal) -> str:
    """What `run` says at its end: the net saving, its range, and what it is made of."""
    tally = total.tallies.main
    requests = tally.receipts - tally.keep_alives
    if total.left_unmanaged and total.left_unmanaged == requests:
        return f"the trial left these {requests} requests unmanaged; see `satchel stats`"
    found = figures_of(total.tallies)
    unit = found["unit"]
    rare = {"note": tally.summaries, "keep-alive": tally.keep_alives, "failure": total.failures}
    if unit == "dollars":
        rare["unpriced request"] = found["unpriced_requests"]
    counts = [counted(requests, "request"), counted(tally.cuts, "cut")]
    counts += [counted(number, noun) for noun, number in rare.items() if number]
    if _is_under_a_cent(found) and not only_on_plan(found):
        return f"cost {money(found['with'][unit])}, about as it would alone; {', '.join(counts)}."
    opening = f"{headline(found).lower()}, by estimate; {', '.join(counts)}."
    return opening if only_on_plan(found) else " ".join([opening, *_comparison(found, unit)])


def status_line(receipts: list[Receipt]) -> str:
    """The status line of a conversation. `receipts` are its own and its subagents'."""
    found = figures_of(Tallies.of_all(receipts))
    steps = [receipt for receipt in receipts if receipt.is_users_step]
    parts = ["satchel", "observing"] if only_observed(found) else ["satchel"]
    if steps:
        parts.append(_size(steps[-1]))
    if found["cuts"] and not only_observed(found):
        parts.append(counted(found["cuts"], "cut"))
    parts.append(saving(found))
    limits = steps[-1].trace.plan_limits if steps else ()
    return with_plan(" · ".join(parts), {limit.window: 100 * limit.used for limit in limits})


def saving(found: Json) -> str:
    """The saving or the loss in a few words."""
    if only_on_plan(found):
        return _of_quota(found)
    unit = found["unit"]
    saved = round(found["saved"][unit], 2)
    amount = money(abs(saved)) if unit == "dollars" else f"{short(abs(saved))} tokens"
    return _verdict(_STATUS, found, saved).format(amount)


def _size(step: Receipt) -> str:
    view = short(step.billed.tokens)
    history = short(step.trace.history)
    is_smaller = step.billed.tokens < step.trace.history and view != history
    return f"{view} of {history}" if is_smaller else view


def saved_here(receipts: list[Receipt]) -> str:
    """The answer to "what has it saved here", for a conversation with its subagents."""
    found = figures_of(Tallies.of_all(receipts))
    return "\n".join([status_line(receipts), *_comparison(found, found["unit"])])


def latest_cut(receipts: list[Receipt]) -> tuple[int, str] | None:
    """The latest cut's number in the user's own conversation, and its announcement."""
    own = [receipt for receipt in receipts if not receipt.conversation.agent]
    places = [at for at, receipt in enumerate(own) if receipt.was_cut]
    if not places:
        return None
    since_last_cut = takewhile(lambda earlier: not earlier.was_cut, reversed(own[: places[-1]]))
    notes = [receipt for receipt in since_last_cut if receipt.trace.summary]
    announcement = _announcement(own[places[-1]], notes)
    return (len(places), announcement) if announcement else None


def _announcement(receipt: Receipt, notes: list[Receipt]) -> str | None:
    """A cut's sizes, and all that `stats` charges to it. None for a cut by an older Satchel."""
    cut = receipt.trace.cut_figures
    if not cut or cut.extra_cost is None:
        return None
    lost = allowance_for(receipt)
    size = receipt.billed.tokens
    cost = cut.extra_cost + lost.requests * lost.cost_each
    if receipt.dollars_per_million:  # another model may have written the note
        cost += sum(note.dollars(note.billed.cost) for note in notes) / receipt.dollars(1)
    sizes = f"from {short(cut.tokens_before)} to {short(size)} tokens"
    opening = f"Satchel cut the context {sizes}, because {plainly(receipt.cut)}."
    if cost <= 0:
        return f"{opening} That cost nothing extra."
    if receipt.trace.on_plan or not receipt.dollars_per_million:
        price = f"That sent {short(size - receipt.cache_read)} tokens uncached"
    elif round(receipt.dollars(cost), 2):
        price = f"That cost about {money(receipt.dollars(cost))}"
    else:
        price = "That cost less than a cent"
    gain = (cut.tokens_before - size) * cut.read_price  # at each later request
    if gain <= 0:
        return f"{opening} {price}, which will not be repaid."
    requests = counted(math.ceil(cost / gain), "request")
    measure = " at list prices" if receipt.trace.on_plan else ""
    return f"{opening} {price}, which is repaid in about {requests}{measure}."


def _verdict(phrases: tuple[str, ...], found: Json, saved: float) -> str:
    """The one of four phrases that fits these figures."""
    gain, loss = phrases[2:] if only_observed(found) else phrases[:2]
    return loss if saved < 0 else gain


def _amount(amount: float, unit: str) -> str:
    return money(amount) if unit == "dollars" else f"{short(amount)} input tokens"
