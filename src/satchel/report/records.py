"""Reads receipts and pages back from a store."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import Any

from pydantic import TypeAdapter, ValidationError

from satchel.errors import SatchelError
from satchel.store import retention
from satchel.store.interface import Receipt
from satchel.store.sqlite import Database
from satchel.store.trace import Page, Trace

_TRACE, _PAGE = TypeAdapter(Trace), TypeAdapter(Page)
_COLUMNS = ", ".join(column.name for column in fields(Receipt))


@dataclass(frozen=True)
class Selection:
    project: str = ""
    conversation: str = ""  # the start of its id; its subagents come with it
    since: float = -math.inf
    until: float = math.inf


class Records:
    """A store that is not on disk reads as empty, and is not created."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @property
    def exists(self) -> bool:
        return self._db.path is None or self._db.path.exists()

    def conversations(self) -> list[retention.Conversation]:
        return retention.conversations(self._db) if self.exists else []

    def failures(self) -> int:
        return int(self._db.fact("engine:failures") or 0) if self.exists else 0

    def select(self, selection: Selection) -> list[Receipt]:
        where = "time >= ? AND time < ? AND ? IN ('', project)"
        values: list[object] = [selection.since, selection.until, selection.project]
        if selection.conversation:
            id_ = self._whole_id(selection.conversation)
            where += " AND (conversation = ? OR instr(conversation, ?) = 1)"
            values += [id_, f"{id_}/"]
        return self._receipts(where, *values)

    def receipts(self, conversation: str) -> list[Receipt]:
        return self._receipts("conversation = ?", conversation)

    def page(self, conversation: str, id_: str) -> Page | None:
        query = "SELECT id, page FROM pages WHERE conversation = ? AND id = ?"
        return _pages(self._rows(query, conversation, id_)).get(id_)

    def pages(self, conversation: str) -> dict[str, Page]:
        return _pages(self._rows("SELECT id, page FROM pages WHERE conversation = ?", conversation))

    def chain(self, conversation: str, id_: str) -> dict[str, Page]:
        """The page and its parents, newest first, as far back as they are still kept."""
        chain: dict[str, Page] = {}
        while id_ and id_ not in chain and (page := self.page(conversation, id_)):
            chain[id_], id_ = page, page.parent
        return chain

    def _whole_id(self, start: str) -> str:
        ids = {found.id for found in self.conversations() if found.id.startswith(start)}
        if start in ids:
            return start
        ids = ids if "/" in start else {id_.partition("/")[0] for id_ in ids}
        if len(ids) != 1:
            raise SatchelError(
                f"{len(ids) or 'no'} conversations start with {start!r}; see `satchel gc --list`"
            )
        return ids.pop()

    def _receipts(self, where: str, *values: object) -> list[Receipt]:
        query = f"SELECT {_COLUMNS} FROM receipts WHERE {where} ORDER BY rowid"
        return [_receipt(row) for row in self._rows(query, *values)]

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self.exists:
            return []
        with self._db.reading() as connection:
            return connection.execute(query, values).fetchall()


def _receipt(row: Any) -> Receipt:
    try:
        trace = _TRACE.validate_json(row[-1])
    except ValidationError:
        trace = Trace()  # its cost still counts
    values: list[Any] = [*row[:-1], trace]
    return Receipt(*values)


def _pages(rows: list[Any]) -> dict[str, Page]:
    pages = {}
    for id_, text in rows:
        try:
            pages[id_] = _PAGE.validate_json(text)
        except ValidationError:
            continue
    return pages


def grouped(receipts: Iterable[Receipt], key: Callable[[Receipt], str]) -> dict[str, list[Receipt]]:
    groups = defaultdict(list)
    for receipt in receipts:
        groups[key(receipt)].append(receipt)
    return dict(groups)


def by_conversation(receipts: Iterable[Receipt]) -> dict[str, list[Receipt]]:
    return grouped(receipts, lambda receipt: receipt.conversation)


def family(receipt: Receipt) -> str:
    """The conversation, or for a subagent its parent."""
    return receipt.conversation.partition("/")[0]


def sent(receipt: Receipt) -> int:
    """The input tokens that really went to the provider."""
    return receipt.unmanaged_tokens if receipt.observed else receipt.tokens


def thread(conversation: list[Receipt]) -> list[Receipt]:
    """The requests that carry the conversation, which the reports number from 1.

    Left out are summary calls, a replay's likely look-ups, and a client's one-off questions to
    another model, such as for a title. They count in the bill all the same.
    """
    viewed = [receipt for receipt in conversation if receipt.trace.categories]
    working = {receipt.model for receipt in viewed if receipt.trace.step}
    return [receipt for receipt in viewed if receipt.model in working or not working]
