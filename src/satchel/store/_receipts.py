"""Receipts as rows, and the list of conversations that they add up to."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from satchel.base.conversation import ConversationId
from satchel.base.late_pydantic import TypeAdapter, ValidationError
from satchel.store.dialect import Statement
from satchel.store.interface import Conversation
from satchel.store.trace import Receipt, Side, Trace

_TRACE = TypeAdapter(Trace)
# The table has the sides with and without Satchel, whichever of them was billed.
_SIDES = ("tokens", "cost", "unmanaged_tokens", "unmanaged_cost")
_NAMES = (
    *("time", "project", "conversation", "model", "observed", "cut"),
    *("cache_read", "cache_written", "output", "dollars_per_million", "trace"),
    *_SIDES,
)
COLUMNS = ", ".join(_NAMES)


def insert(receipt: Receipt) -> Statement:
    values = {name: getattr(receipt, name) for name in _NAMES if name not in _SIDES}
    values |= zip(_SIDES, (*receipt.managed, *receipt.unmanaged), strict=True)
    values["trace"] = _TRACE.dump_json(receipt.trace, exclude_defaults=True).decode()
    return Statement(f"INSERT INTO receipts ({COLUMNS}) VALUES (:{', :'.join(_NAMES)})", values)


def from_rows(rows: Iterable[Sequence[Any]]) -> list[Receipt]:
    """The receipts in these rows, each of which has `COLUMNS`."""
    return [_from_row(row) for row in rows]


def _from_row(row: Sequence[Any]) -> Receipt:
    time, project, id_, model, observed, cut, read, written, output, price, stored = row[:-4]
    managed = Side._make(row[-4:-2])
    unmanaged = Side._make(row[-2:])
    sides = (unmanaged, managed) if observed else (managed, unmanaged)
    try:
        trace = _TRACE.validator.validate_json(stored)
    except ValidationError:
        trace = Trace()  # its cost still counts
    id_ = ConversationId(id_)
    return Receipt(
        time, project, id_, model, observed, cut, *sides, read, written, output, price, trace
    )


class ConversationList:
    """Reads only the receipts that are new since it was last asked."""

    def __init__(self, rows: Callable[..., list[Any]]) -> None:
        """`rows` runs a query with its parameters."""
        self._rows = rows
        self._lock = threading.Lock()
        self._known: dict[tuple[str, str], Conversation] = {}
        self._last_row = 0
        self._last_erasure = ""

    def read(self, last_erasure: str) -> list[Conversation]:
        """The most recently used first."""
        with self._lock:
            query = "SELECT (SELECT count(*) FROM receipts), (SELECT max(rowid) FROM receipts)"
            return [
                found
                for count, last_row in self._rows(query)
                for found in self._up_to(last_row or 0, count, last_erasure)
            ]

    def _up_to(self, last_row: int, count: int, last_erasure: str) -> list[Conversation]:
        self._add(last_row)
        was_erased = self._last_erasure != last_erasure and self._known
        if was_erased or count != sum(found.requests for found in self._known.values()):
            self._known = {}
            self._last_row = 0
            self._add(last_row)
        self._last_erasure = last_erasure
        return sorted(self._known.values(), key=lambda found: -found.last_used)

    def _add(self, last_row: int) -> None:
        rows = self._rows(
            "SELECT added.conversation, added.project, requests, last_used, model FROM ("
            "SELECT conversation, project, count(*) AS requests, max(time) AS last_used,"
            " max(rowid) AS latest FROM receipts WHERE rowid > :known AND rowid <= :last"
            " GROUP BY conversation, project) AS added JOIN receipts ON receipts.rowid = latest",
            known=self._last_row,
            last=last_row,
        )
        for id_, project, requests, last_used, model in rows:
            before = self._known.get((id_, project), Conversation(id_, project, 0, last_used))
            self._known[id_, project] = Conversation(
                ConversationId(id_),
                project,
                before.requests + requests,
                max(before.last_used, last_used),
                model,
            )
        self._last_row = last_row
