"""The readers' side of a store: receipts, and the pages of views."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from satchel.base.conversation import ConversationId, resolve
from satchel.base.late_pydantic import TypeAdapter, ValidationError
from satchel.store.interface import Conversation, Selection
from satchel.store.queries import Statement, add
from satchel.store.trace import Page, Receipt, Side, Trace

FAILURES = "engine:failures"  # a key in `facts`
PAGE = TypeAdapter(Page)
_TRACE = TypeAdapter(Trace)
_EVERYTHING = Selection()
# The table has the sides with and without Satchel, whichever of them was billed.
_SIDES = ("tokens", "cost", "unmanaged_tokens", "unmanaged_cost")
_FIELDS = (
    *("time", "project", "conversation", "model", "observed", "cut"),
    *("cache_read", "cache_written", "output", "dollars_per_million", "trace"),
)


class Reports(ABC):
    """Receipts come oldest first. A store that does not exist reads as empty."""

    is_shared = False  # other machines serve its conversations too, and it holds the originals

    @abstractmethod
    def _read(self, *statements: Statement) -> list[list[Any]]:
        """The rows of each statement."""

    def conversations(self, selection: Selection = _EVERYTHING) -> list[Conversation]:
        """The most recently used first, each as far as its receipts are selected."""
        where, values = self._condition(selection)
        query = f"SELECT conversation, project, count(*), max(time) FROM receipts WHERE {where}"
        return self._conversations(f"{query} GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2", **values)

    def managed_conversations(self) -> set[str]:
        """Those with a request that was not only observed."""
        query = (
            "SELECT id FROM (SELECT DISTINCT conversation AS id FROM receipts) AS known"
            " WHERE EXISTS (SELECT 1 FROM receipts WHERE conversation = id AND NOT observed)"
        )
        return {id_ for (id_,) in self._rows(query)}

    def failures(self) -> int:
        """The number of requests on which the engine has failed."""
        return int(self._fact(FAILURES) or 0)

    def receipts(self, conversation: str) -> list[Receipt]:
        """The receipts of one conversation, without those of its subagents."""
        return self._receipts("conversation = :id", id=conversation)

    def select(self, selection: Selection) -> list[Receipt]:
        where, values = self._condition(selection)
        return self._receipts(where, **values)

    def page(self, conversation: str, id_: str) -> Page | None:
        """None if the page is no longer kept."""
        return self._pages("conversation = :of AND id = :id", of=conversation, id=id_).get(id_)

    def pages(self, conversation: str) -> dict[str, Page]:
        return self._pages("conversation = :of", of=conversation)

    def read_files(self, project: str, names: Collection[str]) -> dict[str, bytes]:
        """Those of these originals that a shared store holds, the most recently used first."""
        return {}

    def _condition(self, selection: Selection) -> tuple[str, dict[str, object]]:
        where = "time >= :since AND time < :until AND :project IN ('', project)"
        values = dict(vars(selection))
        if selection.conversation:
            id_ = resolve(selection.conversation, (found.id for found in self.conversations()))
            where += " AND (conversation = :id OR substr(conversation, 1, length(:below)) = :below)"
            values |= {"id": id_, "below": id_.subagent("")}
        return where, values

    def _conversations(self, query: str, **values: object) -> list[Conversation]:
        rows = self._rows(query, **values)
        return [Conversation(ConversationId(id_), *rest) for id_, *rest in rows]

    def _receipts(self, where: str, **values: object) -> list[Receipt]:
        query = f"SELECT {', '.join(_FIELDS + _SIDES)} FROM receipts WHERE {where} ORDER BY rowid"
        return [_receipt_in(row) for row in self._rows(query, **values)]

    def _pages(self, where: str, **values: object) -> dict[str, Page]:
        pages = {}
        for id_, text in self._rows(f"SELECT id, page FROM pages WHERE {where}", **values):
            with suppress(ValidationError):
                pages[id_] = PAGE.validate_json(text)
        return pages

    def _rows(self, query: str, **values: object) -> list[Any]:
        return self._read(Statement(query, values))[0]

    def _fact(self, key: str) -> str:
        """Empty if it is not stored."""
        rows = self._rows("SELECT value FROM facts WHERE key = :key", key=key)
        return str(rows[0][0]) if rows else ""


def adding(receipt: Receipt) -> Statement:
    row = {name: getattr(receipt, name) for name in _FIELDS}
    row |= zip(_SIDES, (*receipt.managed, *receipt.unmanaged), strict=True)
    row["trace"] = _TRACE.dump_json(receipt.trace, exclude_defaults=True).decode()
    return add("receipts", **row)


def _receipt_in(row: tuple[Any, ...]) -> Receipt:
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
