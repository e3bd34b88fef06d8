"""What the user is told of one conversation. `receipts` are its own and its subagents'."""

import math
from itertools import takewhile

from satchel.inside.status_line import with_plan
from satchel.report.figures import figures
from satchel.store import Receipt, allowance_for
from satchel.text.amounts import money, short
from satchel.text.clip import counted
from satchel.text.jsonio import Json


def status_line(receipts: list[Receipt]) -> str:
    found, parts = figures(receipts), ["satchel"]
    if _only_observed(found):
        parts.append("observing")
    if steps := _steps(receipts):
        view, history = short(steps[-1].sent_tokens), short(steps[-1].trace.history)
        is_smaller = steps[-1].sent_tokens < steps[-1].trace.history and view != history
        parts.append(f"{view} of {history}" if is_smaller else view)
    if found["cuts"] and not _only_observed(found):
        parts.append(counted(found["cuts"], "cut"))
    line = " · ".join([*parts, _saving(found)])
    limits = steps[-1].trace.plan_limits if steps else ()
    return with_plan(line, {limit.window: 100 * limit.used for limit in limits})


def account(receipts: list[Receipt]) -> str:
    """The answer to "what has it saved here"."""
    found = figures(receipts)
    now, alone = found["with"], found["without"]
    amounts = [f"{short(side['tokens'])} input tokens" for side in (now, alone)]
    if found["unit"] == "dollars":
        amounts = [
            f"{money(side['dollars'])} and {tokens}"
            for side, tokens in zip((now, alone), amounts, strict=True)
        ]
    estimated = "The first" if _only_observed(found) else "The second"
    return (
        f"{status_line(receipts)}\n"
        f"With Satchel: {amounts[0]}. The client alone: {amounts[1]}.\n"
        f"{estimated} is an estimate. Both cover {counted(found['requests'], 'request')}, with "
        "subagents, and are net of cuts and look-ups."
    )


def latest_cut(receipts: list[Receipt]) -> tuple[int, str] | None:
    """Its number, among those of the user's own conversation, and its announcement."""
    own = [receipt for receipt in receipts if not receipt.conversation.agent]
    places = [at for at, receipt in enumerate(own) if receipt.was_cut]
    if not places:
        return None
    since_last_cut = takewhile(lambda earlier: not earlier.was_cut, reversed(own[: places[-1]]))
    notes = [receipt for receipt in since_last_cut if receipt.trace.summary]
    announcement = _announcement(own[places[-1]], notes)
    return (len(places), announcement) if announcement else None


def _announcement(receipt: Receipt, notes: list[Receipt]) -> str | None:
    """The cost has all that `stats` charges to the cut. None for a cut by an older Satchel."""
    cut, lost = receipt.trace.cut_figures, allowance_for(receipt)
    if not cut or cut.extra_cost is None:
        return None
    cost = cut.extra_cost + lost.requests * (lost.tokens_each * cut.read_price + cut.call_cost)
    if receipt.dollars_per_million:  # another model may have written the note
        cost += sum(note.dollars(note.cost) for note in notes) / receipt.dollars(1)
    sizes = f"from {short(cut.tokens_before)} to {short(receipt.tokens)} tokens"
    opening = f"Satchel cut the context {sizes}, because {receipt.cut}."
    if cost <= 0:
        return f"{opening} That cost nothing extra."
    if receipt.trace.on_plan or not receipt.dollars_per_million:
        price = f"That sent {short(receipt.tokens - receipt.cache_read)} tokens uncached"
    elif round(receipt.dollars(cost), 2):
        price = f"That cost about {money(receipt.dollars(cost))}"
    else:
        price = "That cost less than a cent"
    saving = (cut.tokens_before - receipt.tokens) * cut.read_price  # at each later request
    if saving <= 0:
        return f"{opening} {price}, which will not be repaid."
    requests = counted(math.ceil(cost / saving), "request")
    return f"{opening} {price}, which is repaid in about {requests}."


def _saving(found: Json) -> str:
    unit = found["unit"]
    saved = round(found["saved"][unit], 2)
    amount = money(abs(saved)) if unit == "dollars" else f"{short(abs(saved))} tokens"
    if _only_observed(found):
        return f"could save {amount}" if saved >= 0 else f"would cost {amount} more"
    return f"saved {amount}" if saved >= 0 else f"cost {amount} more so far"


def _only_observed(found: Json) -> bool:
    return "with" in found["estimated"]


def _steps(receipts: list[Receipt]) -> list[Receipt]:
    """The requests that carry the user's own conversation."""
    return [found for found in receipts if found.trace.history and not found.conversation.agent]
