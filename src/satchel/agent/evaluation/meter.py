"""What a run has used, from its receipts."""

from dataclasses import dataclass

from satchel.account import by_conversation
from satchel.store import Database, Receipt, Selection, Trace


@dataclass
class AfterCut:
    """What followed a cut, or a client's compaction, up to the next."""

    requests: int = 0
    re_reads: int = 0  # first reads of a file that was read before the cut, and of the archive


@dataclass(frozen=True)
class Meter:
    """Satchel's own calls, such as those for notes, add tokens and dollars, but no requests."""

    requests: int
    tokens: int
    dollars: float | None  # None if a model had no price
    peak_context: int
    cuts: list[AfterCut]
    known_dollars: float


def read(db: Database) -> Meter:
    receipts = db.select(Selection())
    conversations = by_conversation(receipts).values()
    known = sum(receipt.dollars(receipt.billed.cost) for receipt in receipts)
    all_priced = all(receipt.dollars_per_million is not None for receipt in receipts)
    own_calls = sum(receipt.trace.summary or receipt.trace.keep_alive for receipt in receipts)
    return Meter(
        requests=len(receipts) - own_calls,
        tokens=sum(receipt.billed.tokens + receipt.output for receipt in receipts),
        dollars=known if all_priced else None,
        peak_context=max((receipt.billed.tokens for receipt in receipts), default=0),
        cuts=[cut for conversation in conversations for cut in _cuts(conversation)],
        known_dollars=known,
    )


def _cuts(conversation: list[Receipt]) -> list[AfterCut]:
    """By one rule on every side: it does not ask what a cut or a summary has kept."""
    cuts: list[AfterCut] = []
    ever_read: set[str] = set()
    unread_since_cut: set[str] = set()
    last = Trace(step=-1)
    for receipt in conversation:
        trace = receipt.trace
        is_retry = trace.page == last.page
        if is_retry or not trace.history:
            continue
        # What came with a cut was asked for before it.
        files = {file for arrival in trace.arrivals for file in arrival.files}
        if cuts:
            cuts[-1].re_reads += len(files & unread_since_cut)
            cuts[-1].re_reads += sum(bool(arrival.fetched) for arrival in trace.arrivals)
        ever_read |= files
        was_compacted = trace.step <= last.step
        if receipt.was_cut or was_compacted:
            cuts.append(AfterCut())
            unread_since_cut = set(ever_read)
        else:
            unread_since_cut -= files
        if cuts:
            cuts[-1].requests += 1
        last = trace
    return cuts
