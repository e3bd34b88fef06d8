"""The SQLite store. `interface` says what each method means."""

import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from satchel.conversation import ConversationId, resolve
from satchel.store import _deleting, _receipts
from satchel.store._connection import Connection
from satchel.store.interface import (
    Conversation,
    Deletions,
    DiskFullError,
    LearnedLimits,
    Receipt,
    Selection,
    StoreError,
)
from satchel.store.trace import Page

FILE_NAME = "satchel.db"
RetentionPolicy = Callable[["Database", float], None]
"""Given the store and the time, frees what is no longer to be kept. `retention` has two."""

_PAGE = TypeAdapter(Page)
_TABLES_BY_CONVERSATION = ("checkpoints", "facts", "originals", "receipts", "pages")
# Keys in `facts`, the table of small values. Those that end in a colon are prefixes.
_USER_MESSAGES, _MODEL_LIMITS, _CUT_REQUEST = "words:", "lesson:", "cut:"
_TOOL_ORDER = "order:"
_PROJECT_ROOT = "root:"
_FAILURES, _ERASED, _FREED, _COLLECTED = "engine:failures", "gc:erased", "gc:freed", "gc:last-run"


class Database:
    """A `Store` and its `Reports`. With no home it is in memory; with no policy it keeps all."""

    def __init__(self, home: Path | None, policy: RetentionPolicy | None = None) -> None:
        self.path = home / FILE_NAME if home else None
        self._connection, self._policy = Connection(self.path), policy
        self._conversations = _receipts.ConversationList()

    @property
    def exists(self) -> bool:
        return self.path is None or self.path.exists()

    @property
    def is_open(self) -> bool:
        return self._connection.is_open

    def close(self) -> None:
        self._connection.close()

    # The engine's side: `Store`.

    def checkpoints(self, keys: Sequence[str]) -> dict[str, str]:
        return self._look_up("SELECT key, state FROM checkpoints WHERE key IN", keys)

    def layers(self, ids: Sequence[str]) -> dict[str, str]:
        return self._look_up("SELECT id, edits FROM layers WHERE id IN", ids)

    def save(
        self,
        keys: Sequence[str],
        conversation: str,
        checkpoint: str,
        layers: Mapping[str, str],
        overwrite: bool,
    ) -> bool:
        with self._connection.writing() as db:
            if not overwrite and self.checkpoints(keys[:1]):
                return False
            db.executemany("INSERT OR IGNORE INTO layers (id, edits) VALUES (?, ?)", layers.items())
            db.executemany(
                "INSERT OR REPLACE INTO checkpoints (key, conversation, state) VALUES (?, ?, ?)",
                [(key, conversation, checkpoint) for key in keys],
            )
            return True

    def user_messages(self, key: str) -> list[str]:
        return list(json.loads(self._fact(_USER_MESSAGES + key) or "[]"))

    def save_user_messages(self, key: str, conversation: str, messages: list[str]) -> None:
        self._set_fact(_USER_MESSAGES + key, json.dumps(messages), conversation)

    def model_limits(self, key: str) -> LearnedLimits | None:
        stored = self._fact(_MODEL_LIMITS + key)
        return LearnedLimits(**json.loads(stored)) if stored else None

    def save_model_limits(self, key: str, limits: LearnedLimits) -> None:
        known = {name: value for name, value in vars(limits).items() if value}
        self._set_fact(_MODEL_LIMITS + key, json.dumps(known))

    def tool_order(self, conversation: str, tools: str) -> list[int] | None:
        stored = self._fact(f"{_TOOL_ORDER}{conversation}:{tools}")
        return list(json.loads(stored)) if stored else None

    def save_tool_order(self, conversation: str, tools: str, order: list[int]) -> None:
        self._set_fact(f"{_TOOL_ORDER}{conversation}:{tools}", json.dumps(order), conversation)

    def tool_calls(self, project: str) -> dict[str, Counter[str]]:
        calls: dict[str, Counter[str]] = defaultdict(Counter)
        for conversation, tool, number in self._rows(_deleting.SELECT_TOOL_CALLS, project):
            calls[conversation][tool] = number
        return calls

    def request_cut(self, conversation: str, focus: str) -> None:
        self._set_fact(_CUT_REQUEST + conversation, json.dumps(focus), conversation)

    def requested_cut(self, conversation: str) -> str | None:
        focus: str | None = json.loads(self._fact(_CUT_REQUEST + conversation) or "null")
        return focus

    def clear_cut_request(self, conversation: str) -> None:
        self._set_fact(_CUT_REQUEST + conversation, "null", conversation)

    def project_root(self, conversation: str) -> str | None:
        """The folder of a conversation's project. None if no service has served it."""
        root: str | None = json.loads(self._fact(_PROJECT_ROOT + conversation) or "null")
        return root

    def save_project_root(self, conversation: str, root: str) -> None:
        self._set_fact(_PROJECT_ROOT + conversation, json.dumps(root), conversation)

    def count_failure(self) -> None:
        self._write(
            "INSERT INTO facts (key, conversation, value) VALUES (?, '', 1)"
            " ON CONFLICT DO UPDATE SET value = value + 1",
            [(_FAILURES,)],
        )

    def deletions(self) -> Deletions:
        found = self._look_up("SELECT key, value FROM facts WHERE key IN", [_ERASED, _FREED])
        return Deletions(erased=found.get(_ERASED, ""), freed=found.get(_FREED, ""))

    def own(self, conversation: str, project: str, names: Iterable[str]) -> None:
        self._write(
            "INSERT OR IGNORE INTO originals (conversation, project, name) VALUES (?, ?, ?)",
            [(conversation, project, name) for name in names],
        )

    def owned_by(self, conversation: str) -> set[str]:
        rows = self._rows("SELECT name FROM originals WHERE conversation = ?", conversation)
        return {name for (name,) in rows}

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        with self._connection.writing() as db:
            _receipts.insert(db, receipt)
            for id_, page in pages.items():
                db.execute(
                    "REPLACE INTO pages (conversation, id, time, page) VALUES (?, ?, ?, ?)",
                    (receipt.conversation, id_, receipt.time, _PAGE.dump_json(page).decode()),
                )

    def tidy(self, now: float) -> None:
        if self._policy:
            with suppress(StoreError, OSError):
                self._policy(self, now)

    # The readers' side: `Reports`.

    def conversations(self) -> list[Conversation]:
        if not (self.is_open or self.exists):
            return []
        with self._connection.reading() as db:
            return self._conversations.read(db, self.deletions().erased)

    def managed_conversations(self) -> set[str]:
        """Those with a request that was not only observed."""
        query = (
            "SELECT id FROM (SELECT DISTINCT conversation AS id FROM receipts) WHERE EXISTS"
            " (SELECT 1 FROM receipts WHERE conversation = id AND NOT observed)"
        )
        return {id_ for (id_,) in self._rows(query)}

    def failures(self) -> int:
        return int(self._fact(_FAILURES) or 0)

    def receipts(self, conversation: str) -> list[Receipt]:
        return self._receipts("conversation = ?", [conversation])

    def select(self, selection: Selection) -> list[Receipt]:
        return self._receipts(*self._condition(selection))

    def select_by_conversation(self, selection: Selection) -> Iterator[list[Receipt]]:
        """The same receipts, a conversation at a time, in the order of their first ones."""
        where, values = self._condition(selection)
        query = f"SELECT conversation FROM receipts WHERE {where} GROUP BY 1 ORDER BY min(rowid)"
        for (id_,) in self._rows(query, *values):
            if receipts := self._receipts(f"conversation = ? AND {where}", [id_, *values]):
                yield receipts

    def _condition(self, selection: Selection) -> tuple[str, list[object]]:
        where = "time >= ? AND time < ? AND ? IN ('', project)"
        values: list[object] = [selection.since, selection.until, selection.project]
        if selection.conversation:
            id_ = resolve(selection.conversation, (found.id for found in self.conversations()))
            where += " AND (conversation = ? OR instr(conversation, ?) = 1)"
            values += [id_, id_.subagent("")]
        return where, values

    def page(self, conversation: str, id_: str) -> Page | None:
        return self._pages("conversation = ? AND id = ?", conversation, id_).get(id_)

    def pages(self, conversation: str) -> dict[str, Page]:
        return self._pages("conversation = ?", conversation)

    def is_sound(self) -> bool:
        """Whether the file passes SQLite's own check for damage."""
        return self._rows("PRAGMA quick_check(1)") == [("ok",)]

    # Deleting, for `retention`.

    def stored_conversations(self) -> list[Conversation]:
        """Every conversation that has left a row, even if no request of it was answered."""
        rows = self._rows(_deleting.SELECT_STORED_CONVERSATIONS)
        return [Conversation(ConversationId(id_), *rest) for id_, *rest in rows]

    def owned(self) -> set[tuple[str, str]]:
        """The project and name of each archive file that a conversation owns."""
        return set(self._rows("SELECT project, name FROM originals"))

    def erase(self, ids: Collection[str], delete_original: Callable[[str, str], None]) -> None:
        """Erases these conversations.

        `delete_original` gets the project and name of each file that only they own. It runs under
        the lock, so that no other conversation can come to own the file meanwhile.
        """
        with self._connection.writing() as db:
            before = self.owned()
            borrowers = [
                row for id_ in ids for row in db.execute(_deleting.SELECT_BORROWERS, (id_,))
            ]
            for table in ("checkpoints", "pages"):
                db.executemany(f"DELETE FROM {table} WHERE conversation = ?", borrowers)
            for table in _TABLES_BY_CONVERSATION:
                db.executemany(f"DELETE FROM {table} WHERE conversation = ?", zip(ids))
            db.execute(_deleting.DELETE_UNUSED_LAYERS)
            for project, name in before - self.owned():
                delete_original(project, name)
        self._scrub()

    def erase_all(self) -> None:
        with self._connection.writing() as db:
            for table in (*_TABLES_BY_CONVERSATION, "layers"):
                db.execute(f"DELETE FROM {table}")
        self._scrub()

    def expire(self, before: float, originals: Collection[str]) -> None:
        """Deletes the edits that were last sent before that time, or that rest on these files.

        A conversation whose latest edits go is no longer in use, so all its text goes with them.
        Receipts hold no text, and stay.
        """
        values = {"before": before, "originals": json.dumps(list(originals))}
        with self._connection.writing() as db:
            changes = db.total_changes
            ended = db.execute(_deleting.SELECT_EXPIRED_CONVERSATIONS, values).fetchall()
            for table in ("checkpoints", "facts", "pages"):
                db.executemany(f"DELETE FROM {table} WHERE conversation = ?", ended)
            db.execute(f"DELETE FROM checkpoints WHERE {_deleting.IS_EXPIRED}", values)
            db.execute(_deleting.DELETE_UNUSED_LAYERS)
            has_deleted = db.total_changes > changes
            db.execute(_deleting.DISOWN, (values["originals"],))
        if has_deleted:
            self._scrub()

    def delete_pages(self, before: float) -> None:
        self._write("DELETE FROM pages WHERE time < ?", [(before,)])
        self._rows("PRAGMA wal_checkpoint(TRUNCATE)")

    def disown(self, names: Collection[str]) -> None:
        """Forgets who owned these archive files."""
        self._write(_deleting.DISOWN, [(json.dumps(list(names)),)])

    def size(self) -> int:
        """The bytes that the tables and indexes take."""
        pages, free, page_size = (
            int(self._rows(f"PRAGMA {name}")[0][0])
            for name in ("page_count", "freelist_count", "page_size")
        )
        return (pages - free) * page_size

    def shrink(self, max_bytes: int) -> None:
        """Drops the longest unused half of the edits, again and again, until the rest fits."""
        halve = (
            _deleting.DELETE_OLDER_HALF.format("checkpoints"),
            _deleting.DELETE_OLDER_HALF.format("facts"),
            _deleting.DELETE_UNUSED_LAYERS,
            "DELETE FROM originals"
            " WHERE conversation NOT IN (SELECT conversation FROM checkpoints)",
        )
        with self._connection.writing() as db:
            while self.size() > max_bytes:
                if not sum(db.execute(statement).rowcount for statement in halve):
                    break

    def note_freed(self) -> None:
        """Tells running engines to check that their originals are still there."""
        self._set_fact(_FREED, str(time.time_ns()))

    def last_collected(self) -> float:
        """When old originals were last looked for, in seconds since the epoch. 0 if never."""
        return float(self._fact(_COLLECTED) or 0)

    def note_collected(self, now: float) -> None:
        self._set_fact(_COLLECTED, str(now))

    def _scrub(self) -> None:
        """Tells running engines to forget, and clears deleted rows from the file and journal."""
        self._set_fact(_ERASED, str(time.time_ns()))
        with suppress(DiskFullError):  # a copy needs room; deleted rows are zeroed even without
            self._rows("VACUUM")
        is_busy, _, _ = self._rows("PRAGMA wal_checkpoint(TRUNCATE)")[0]
        if is_busy:
            raise StoreError(
                f"another program is reading {self.path}, so its journal still holds what was "
                "deleted; close that program and run `satchel gc`"
            )

    def _receipts(self, where: str, values: list[object]) -> list[Receipt]:
        query = f"SELECT {_receipts.COLUMNS} FROM receipts WHERE {where} ORDER BY rowid"
        return _receipts.from_rows(self._rows(query, *values))

    def _pages(self, where: str, *values: object) -> dict[str, Page]:
        pages = {}
        for id_, text in self._rows(f"SELECT id, page FROM pages WHERE {where}", *values):
            with suppress(ValidationError):
                pages[id_] = _PAGE.validate_json(text)
        return pages

    def _fact(self, key: str) -> str | None:
        rows = self._rows("SELECT value FROM facts WHERE key = ?", key)
        return str(rows[0][0]) if rows else None

    def _set_fact(self, key: str, value: str, conversation: str = "") -> None:
        query = "INSERT OR REPLACE INTO facts (key, conversation, value) VALUES (?, ?, ?)"
        self._write(query, [(key, conversation, value)])

    def _look_up(self, query: str, keys: Sequence[str]) -> dict[str, str]:
        """Runs a query that ends in IN, for any number of keys."""
        found: dict[str, str] = {}
        with self._connection.reading() as db:
            for start in range(0, len(keys), 500):
                batch = keys[start : start + 500]
                found.update(db.execute(f"{query} ({', '.join('?' * len(batch))})", batch))
        return found

    def _rows(self, query: str, *values: object) -> list[Any]:
        """A store that is not on disk has no rows, and is not created."""
        if not (self.is_open or self.exists):
            return []
        with self._connection.reading() as db:
            return db.execute(query, values).fetchall()

    def _write(self, statement: str, rows: Iterable[Sequence[object]]) -> None:
        with self._connection.writing() as db:
            db.executemany(statement, rows)
