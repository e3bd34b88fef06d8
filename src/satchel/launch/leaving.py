"""What it would cost to resume a conversation without Satchel, which keeps it from compacting."""

from collections.abc import Iterable, Iterator

from satchel.store import Receipt

_WORTH_A_WORD = 30_000  # tokens of history beyond the view


def latest(receipts: Iterable[Receipt]) -> list[Receipt]:
    """Of each conversation that the user takes part in, its last request. The newest is first."""
    steps = sorted((found for found in receipts if found.trace.history), key=lambda r: r.time)
    last = {found.conversation: found for found in steps if not found.conversation.agent}
    return sorted(last.values(), key=lambda found: -found.time)


def costs(receipts: Iterable[Receipt]) -> Iterator[tuple[str, str]]:
    """The id of each conversation that is dear to leave, and a sentence that says how dear."""
    for found in latest(receipts):
        history = found.trace.history
        view = found.billed.tokens
        if not found.trace.outgrown and history - view < _WORTH_A_WORD:
            continue
        price = found.dollars_per_million
        dollars = f", at about ${history * price / 1e6:,.2f}" if price else ""
        outgrown = ", and may no longer fit the window" if found.trace.outgrown else ""
        yield (
            found.conversation,
            f"its whole history of about {history:,} tokens goes uncached{dollars}{outgrown}; "
            f"its view has {view:,}",
        )
