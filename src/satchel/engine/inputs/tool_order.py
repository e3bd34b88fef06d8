"""Keeps a conversation's tools in the order in which they were sent before.

A server that is started again may list the same tools, or the keys of their schemas, in another
order. That means the same to the model, but nothing in the provider's cache matches it.
"""

from contextlib import suppress
from dataclasses import replace

from satchel.base.lru_cache import LruCache
from satchel.engine.checkpoints import Match
from satchel.engine.reading.log import Log
from satchel.engine.reading.reader import Reader
from satchel.engine.request import Request
from satchel.formats.wire import in_tool_order, tool_order_of, tools_fingerprint
from satchel.store import Erased, Store, StoreError
from satchel.text.secrets import KeyPrint


class ToolOrders:
    def __init__(self, store: Store, project: str) -> None:
        self._store = store
        # A reader of its own, since one that meets two heads in turn reads each history anew.
        self._reader = Reader(project, undoes_clearing=False)
        self._saved_heads: LruCache[str] = LruCache(1_000)  # by conversation

    def as_sent_before(self, request: Request, log: Log, match: Match) -> Log:
        """The log with its tools in their earlier order. The same log if they are, or are new."""
        earlier = match.checkpoint
        if len(log.steps) == 1 or earlier.head in ("", log.head_key) or not log.parsed.tool_names:
            return log
        order = None
        with suppress(StoreError):
            order = self._store.tool_order(earlier.conversation, tools_fingerprint(log.body))
        if order is None or order == tool_order_of(log.body):
            return log
        reordered = replace(request, body=in_tool_order(log.body, order))
        earlier_keys = tuple(s for s in log.meanings.secrets if isinstance(s, KeyPrint))
        return self._reader.read(reordered, earlier_keys) or log

    def forget(self, erased: Erased) -> None:
        self._reader.forget(erased)
        self._saved_heads.drop(lambda conversation, head: conversation in erased)

    def doubt_saved(self) -> None:
        """Has each conversation's order written again with its next reply."""
        self._saved_heads.clear()

    def save(self, conversation: str, log: Log) -> None:
        """Notes the order of a request that has been answered."""
        is_new = len(log.steps) == 1 or self._saved_heads.get(conversation) != log.head_key
        if log.parsed.tool_names and is_new:
            tools, order = tools_fingerprint(log.body), tool_order_of(log.body)
            self._store.save_tool_order(conversation, tools, order)
            self._saved_heads.put(conversation, log.head_key)
