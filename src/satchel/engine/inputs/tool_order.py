"""Keeps a conversation's tools in the order in which they were sent before.

A server that is started again may list the same tools, or the keys of their schemas, in another
order. That means the same to the model, but nothing in the provider's cache matches it.
"""

from collections.abc import Mapping
from dataclasses import replace

from satchel.engine.checkpoints import Checkpoint
from satchel.engine.position import RequestState
from satchel.engine.reading.log import Log
from satchel.engine.reading.reader import Reader
from satchel.engine.request import Request
from satchel.formats.wire import in_tool_order, tool_order_of, tools_fingerprint
from satchel.text.secrets import KeyPrint


def as_sent_before(
    request: Request, log: Log, earlier: Checkpoint, orders: Mapping[str, list[int]], reader: Reader
) -> Log:
    """The log with its tools in their earlier order. The same log if they are, or are new."""
    has_new_head = len(log.steps) > 1 and earlier.head not in ("", log.head_key)
    if not (has_new_head and log.parsed.tool_names):
        return log
    order = orders.get(tools_fingerprint(log.body))
    if order is None or order == tool_order_of(log.body):
        return log
    reordered = replace(request, body=in_tool_order(log.body, order))
    earlier_keys = tuple(s for s in log.meanings.secrets if isinstance(s, KeyPrint))
    return reader.read(reordered, earlier_keys) or log


def after(state: RequestState) -> dict[str, list[int]]:
    """The conversation's orders, with that of a request that has been answered."""
    log = state.log
    orders = state.kept.tool_orders
    earlier = state.match.checkpoint
    was_recorded = state.match.is_stored and bool(earlier.page)
    goes_on = len(log.steps) > 1 and not state.inherits
    is_noted = all([orders, was_recorded, goes_on, earlier.head == log.head_key])
    if is_noted or not log.parsed.tool_names:
        return orders
    return orders | {tools_fingerprint(log.body): tool_order_of(log.body)}
