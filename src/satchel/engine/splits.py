"""Splits each side of a receipt by what caused its cost. Costs are in fresh input tokens."""

from dataclasses import replace

from satchel.base.models import Model, Usage
from satchel.store import CAUSES, Receipt

# So few tokens beyond those that we take to be new, or such a share, are new too: a count is never
# exact, and a provider caches in blocks.
_SLACK_TOKENS, _SLACK_SHARE = 2_000, 0.1


def with_splits(
    receipt: Receipt, model: Model, managed: Usage | None, unmanaged: Usage | None
) -> Receipt:
    """A side's usage is None if only its cost is known. One of the two is always given."""
    trace, known = receipt.trace, managed or unmanaged
    assert known
    output = model.cost(known) - model.cost(_without_output(known))
    factor, _ = model.factors(known)
    miss = "pauses" if trace.after_a_pause else "changes"

    def split(
        cost: float, size: int, usage: Usage | None, added: int, cause: str
    ) -> tuple[float, ...]:
        of_input = max(0, cost - output)
        read = usage.read if usage else _read_for(of_input / factor, size, model)
        if model.write <= model.read:  # with no cache, all that is not new is read again
            read = max(0, size - added)
        weights = _weights(model, size, read, trace.categories.get("head", 0), added, cause)
        whole = sum(weights.values()) or 1
        costs = {name: of_input * weight / whole for name, weight in weights.items()}
        costs["output"] = cost - of_input
        return tuple(round(costs.get(name, 0), 1) for name in CAUSES)

    shown = trace.added - sum(each.tokens - each.shown_tokens for each in trace.arrivals)
    # A cut is free where the cache had expired, so what it writes is the pause's doing.
    cause = "cuts" if receipt.cut and not trace.after_a_pause else miss
    ours = split(receipt.cost, receipt.tokens, managed, max(0, shown), cause)
    theirs = split(receipt.unmanaged_cost, receipt.unmanaged_tokens, unmanaged, trace.added, miss)
    return replace(receipt, trace=replace(trace, split=ours, unmanaged_split=theirs))


def _weights(
    model: Model, size: int, read: int, head: int, added: int, cause: str
) -> dict[str, float]:
    """`added` is the newest step's tokens. `cause` is why any older ones were not read."""
    head, unread = min(head, size), max(0, size - read)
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


def _read_for(cost: float, size: int, model: Model) -> int:
    """The tokens that a prompt must have read from the cache to cost this much."""
    premium = model.write - model.read
    return min(size, max(0, round((size * model.write - cost) / premium))) if premium > 0 else 0


def _without_output(usage: Usage) -> Usage:
    return replace(usage, output=0, other_rounds=tuple(map(_without_output, usage.other_rounds)))
