"""Makes a receipt: the side that was billed, the estimate of the other, and the causes of each.

Costs are in fresh input tokens.
"""

from dataclasses import replace

from satchel.base.cache_model import cached_at_cost, usage_of
from satchel.base.conversation import ConversationId
from satchel.base.models import Model, Usage
from satchel.store import CAUSES, Receipt, Side, Trace, with_and_without

# So few tokens beyond those that we take to be new, or such a share, are new too: a count is never
# exact, and a provider caches in blocks.
_SLACK_TOKENS = 2_000
_SLACK_SHARE = 0.1


def receipt_for(
    time: float,
    project: str,
    conversation: ConversationId,
    model: Model,
    usage: Usage,
    trace: Trace,
) -> Receipt:
    """The receipt for this usage, with nothing on its estimated side.

    A stated charge sets the price of both sides, but not on a plan, which charges nothing.
    """
    priced = model if trace.on_plan else model.charging(usage)
    return Receipt(
        time=time,
        project=project,
        conversation=conversation,
        model=model.name,
        observed=False,
        cut="",
        billed=side_of(usage, model),
        estimated=Side(0, 0),
        cache_read=usage.read,
        cache_written=usage.written,
        output=usage.output,
        dollars_per_million=priced.dollars_per_million,
        trace=replace(trace, other_input=usage.other_input),
    )


def side_of(usage: Usage, model: Model) -> Side:
    return Side(usage.prompt, model.cost(usage))


def estimate(receipt: Receipt, model: Model, usage: Usage, hidden: int, saving: float) -> Side:
    """The side that did not happen, given what the timing takes Satchel to hide and to save.

    The timing only guesses at the cache, so the saving is held to what the cache makes possible:
    a prompt costs no less than to read all of it, and no more than to write all of it.
    """
    cost = receipt.billed.cost
    size = max(0, usage.prompt - hidden if receipt.observed else usage.prompt + hidden)
    all_read = model.cost(usage_of(size, size, usage))
    if receipt.observed:
        return Side(size, cost - min(saving, max(0, cost - all_read)))
    # The client alone would have made no look-up at all.
    least_saving = -cost if receipt.trace.look_up else min(0, all_read - cost)
    saving = max(saving, least_saving)
    if hidden >= 0:
        all_written = model.cost(usage_of(size, 0, usage))
        saving = min(saving, all_written - cost)
    return Side(size, cost + saving)


def with_splits(
    receipt: Receipt, model: Model, billed: Usage, estimated: Usage | None = None
) -> Receipt:
    """The receipt with each side's cost split by cause. Only a replay has the estimate's usage."""
    trace = receipt.trace
    ours, theirs = with_and_without(billed, estimated, observed=receipt.observed)
    known = ours or billed
    output = model.cost(known) - model.cost(_without_output(known))
    factor, _ = model.factors(known)

    def split(side: Side, usage: Usage | None, added: int, cause: str) -> tuple[float, ...]:
        of_input = max(0, side.cost - output)
        if model.write <= model.read:  # with no cache, all that is not new is read again
            read = max(0, side.tokens - added)
        elif usage:
            read = usage.read
        else:
            read = cached_at_cost(side.tokens, of_input / factor, model)
        weights = _weights(model, side.tokens, read, trace.categories.get("head", 0), added, cause)
        whole = sum(weights.values()) or 1
        costs = {name: of_input * weight / whole for name, weight in weights.items()}
        costs["output"] = side.cost - of_input
        return tuple(round(costs.get(name, 0), 1) for name in CAUSES)

    shown = trace.added - sum(each.tokens - each.shown_tokens for each in trace.arrivals)
    miss = "pauses" if trace.after_a_pause else "changes"
    # A cut is free where the cache had expired, so what it writes is the pause's doing.
    cause = "cuts" if receipt.cut and not trace.after_a_pause else miss
    trace = replace(
        trace,
        split=split(receipt.managed, ours, max(0, shown), cause),
        unmanaged_split=split(receipt.unmanaged, theirs, trace.added, miss),
    )
    return replace(receipt, trace=trace)


def _weights(
    model: Model, size: int, read: int, head: int, added: int, cause: str
) -> dict[str, float]:
    """Each cause's part in a prompt's cost.

    `added` is the newest step's tokens. `cause` is why any older ones were not read.
    """
    head = min(head, size)
    unread = max(0, size - read)
    head_read = min(head, read)
    is_opening = added + head >= size * (1 - _SLACK_SHARE) and cause == "changes"
    head_written = min(unread, head - head_read) if is_opening else 0
    rest = unread - head_written
    is_all_new = cause != "cuts" and rest - added < max(_SLACK_TOKENS, _SLACK_SHARE * size)
    new = rest if is_all_new else min(rest, added)
    return {
        "head": head_read * model.read + head_written * model.write,
        "history": (read - head_read) * model.read,
        "new": new * model.write,
        cause: (rest - new) * model.write,
    }


def _without_output(usage: Usage) -> Usage:
    return replace(usage, output=0, other_rounds=tuple(map(_without_output, usage.other_rounds)))
