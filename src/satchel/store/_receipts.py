"""Receipts as rows, and the list of conversations that they add up to."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from satchel.conversation import ConversationId
from satchel.store.interface import Conversation, Receipt
from satchel.store.trace import Trace

_TRACE = TypeAdapter(Trace)
_NAMES = [column.name for column in fields(Receipt)]
COLUMNS = ", ".join(_NAMES)


def insert(db: sqlite3.Connection, receipt: Receipt) -> None:
    db.execute(
        f"INSERT INTO receipts ({COLUMNS}) VALUES (:{', :'.join(_NAMES)})",
        vars(receipt) | {"trace": _TRACE.dump_json(receipt.trace).decode()},
    )


def from_rows(rows: Iterable[Sequence[Any]]) -> list[Receipt]:
    """Each row has `COLUMNS`."""
    receipts = []
    for time, project, conversation, *rest, stored_trace in rows:
        try:
            trace = _TRACE.validator.validate_json(stored_trace)
        except ValidationError:
            trace = Trace()  # its cost still counts
        values: list[Any] = [time, project, ConversationId(conversation), *rest, trace]
        receipts.append(Receipt(*values))
    return receipts


class ConversationList:
    """Reads only the receipts that are new since it was last asked."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Conversation] = {}
        self._last_row, self._last_erasure = 0, ""

    def read(self, db: sqlite3.Connection, last_erasure: str) -> list[Conversation]:
        """The most recently used first."""
        count, last_row = db.execute(
            "SELECT (SELECT count(*) FROM receipts), (SELECT max(rowid) FROM receipts)"
        ).fetchone()
        self._add(db, last_row or 0)
        was_erased = self._last_erasure != last_erasure and self._known
        if was_erased or count != sum(found.requests for found in self._known.values()):
            self._known, self._last_row = {}, 0
            self._add(db, last_row or 0)
        self._last_erasure = last_erasure
        return sorted(self._known.values(), key=lambda found: -found.last_used)

    def _add(self, db: sqlite3.Connection, last_row: int) -> None:
        rows = db.execute(
            "SELECT conversation, project, count(*), max(time), model FROM receipts"
            " WHERE rowid > ? AND rowid <= ? GROUP BY conversation, project",
            (self._last_row, last_row),
        ).fetchall()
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
