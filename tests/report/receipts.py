"""Receipts written straight to the store, for figures that a test wants to fix exactly."""

from contextlib import closing
from dataclasses import fields, replace

from satchel.base import paths
from satchel.base.conversation import ConversationId
from satchel.store.sqlite import Database
from satchel.store.trace import Receipt, Side, Trace

START = 1_800_000_000.0
_OF_TRACE = {field.name for field in fields(Trace)}


def receipt(step=0, tokens=1_000, **given):
    """The fields of the trace are given beside those of the receipt, and its sides as columns."""
    trace = Trace(step=step, categories={"head": 100, "history": tokens - 100})
    trace = replace(trace, **{name: given.pop(name) for name in _OF_TRACE & set(given)})
    managed = Side(tokens, given.pop("cost", tokens))
    unmanaged = Side(given.pop("unmanaged_tokens", tokens), given.pop("unmanaged_cost", tokens))
    usual = Receipt(
        time=START + 10 * step,
        project="shop",
        conversation="one",
        model="claude-opus-4-5",
        observed=False,
        cut="",
        billed=unmanaged if given.get("observed") else managed,
        estimated=managed if given.get("observed") else unmanaged,
        cache_read=tokens,
        cache_written=0,
        output=0,
        dollars_per_million=5.0,
        trace=trace,
    )
    made = replace(usual, **given)
    return replace(made, conversation=ConversationId(made.conversation))


def store(*receipts, pages=None):
    with closing(Database(paths.home())) as db:
        for one in receipts:
            db.add_receipt(one, {one.trace.page: pages[one.trace.page]} if pages else {})
