"""The logic of both stores. `interface` says what each method means."""

import json
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError

from satchel.base.conversation import ConversationId, resolve
from satchel.store import _receipts
from satchel.store.dialect import Statement
from satchel.store.interface import (
    Conversation,
    Deletions,
    Erased,
    LearnedLimits,
    NoteProgress,
    Selection,
    StoredFile,
)
from satchel.store.queries import Queries
from satchel.store.trace import Page, Receipt
from satchel.text.secrets import KeyPrint

_PAGE = TypeAdapter(Page)
_TABLES_BY_CONVERSATION = ("checkpoints", "facts", "originals", "receipts", "pages", "results")
_ERASURES_KEPT_NS = 365 * 86_400 * 10**9
# Keys in `facts`, the table of small values. Those that end in a colon are prefixes.
USER_MESSAGES, MODEL_LIMITS, _CUT_REQUEST = "words:", "lesson:", "cut:"
NOTES, _NOTE_PROGRESS = "notes:", "noting:"
_KEY_PRINTS = "keys:"
_TOOL_ORDER, _PROJECT_ROOT = "order:", "root:"
_FAILURES, _ERASED, _FREED, _COLLECTED = "engine:failures", "gc:erased", "gc:freed", "gc:last-run"


def as_list(names: Iterable[str]) -> dict[str, object]:
    """The parameter `:list` of a query."""
    return {"list": json.dumps(list(names))}


class SqlStore(ABC):
    """A `Store` and its `Reports`, less the way to the database."""

    _sql: Queries

    def __init__(self) -> None:
        self._conversations = _receipts.ConversationList(self._rows)

    @abstractmethod
    def _rows(self, query: str, **values: object) -> list[Any]: ...

    @abstractmethod
    def _write_now(self, *statements: Statement) -> list[int]:
        """All or nothing. Gives the number of rows that each statement changed."""

    def _write(self, *statements: Statement) -> None:
        """All or nothing. A store may hold them back until the end of the engine's call."""
        self._write_now(*statements)

    @abstractmethod
    def close(self) -> None: ...

    # The engine's side: `Store`.

    def checkpoints(self, keys: Sequence[str]) -> dict[str, str]:
        return self._look_up("SELECT key, state FROM checkpoints WHERE key", keys)

    def layers(self, ids: Sequence[str]) -> dict[str, str]:
        return self._look_up("SELECT id, edits FROM layers WHERE id", ids)

    def save(
        self,
        keys: Sequence[str],
        conversation: str,
        checkpoint: str,
        layers: Mapping[str, str],
        overwrite: bool,
    ) -> bool:
        sql = self._sql.put_checkpoint if overwrite else self._sql.add_checkpoint
        row = {"conversation": conversation, "state": checkpoint}
        statements = [
            *(Statement(self._sql.add_layer, {"id": i, "edits": e}) for i, e in layers.items()),
            *(Statement(sql, row | {"key": key}) for key in keys),
        ]
        if overwrite:
            self._write(*statements)
            return True
        return bool(self._write_now(*statements)[len(layers)])

    def user_messages(self, key: str) -> list[str]:
        return list(json.loads(self._fact(USER_MESSAGES + key, None) or "[]"))

    def save_user_messages(self, key: str, conversation: str, messages: list[str]) -> None:
        self._set_fact(USER_MESSAGES + key, json.dumps(messages), conversation)

    def key_prints(self, conversation: str) -> tuple[KeyPrint, ...]:
        stored = self._fact(_KEY_PRINTS + conversation, conversation)
        return tuple(KeyPrint(*fields) for fields in json.loads(stored or "[]"))

    def save_key_prints(self, conversation: str, prints: Sequence[KeyPrint]) -> None:
        self._set_fact(_KEY_PRINTS + conversation, json.dumps(prints), conversation)

    def results(self, conversation: str, keys: Sequence[str]) -> dict[str, str]:
        query = f"SELECT key, value FROM results WHERE key {self._sql.among}"
        own_last = "ORDER BY conversation = :id, rowid"
        return dict(self._rows(f"{query} {own_last}", **as_list(keys), id=conversation))

    def save_results(self, conversation: str, results: Mapping[str, str]) -> None:
        rows = [{"conversation": conversation, "key": k, "value": v} for k, v in results.items()]
        if rows:
            self._write(*(Statement(self._sql.put_result, row) for row in rows))

    def notes(self, key: str) -> str | None:
        return self._fact(NOTES + key, None)

    def save_notes(self, key: str, conversation: str, notes: str) -> None:
        self._set_fact(NOTES + key, notes, conversation)

    def note_progress(self, conversation: str, key: str) -> NoteProgress | None:
        stored = self._fact(_NOTE_PROGRESS + key, conversation)
        return NoteProgress(**json.loads(stored)) if stored else None

    def begin_note(self, conversation: str, key: str, progress: NoteProgress) -> None:
        self.save_notes(key, conversation, "")  # a row for `end_note`, which adds none
        self._set_fact(_NOTE_PROGRESS + key, json.dumps(vars(progress)), conversation)

    def end_note(self, key: str, progress: NoteProgress, notes: str) -> bool:
        query = "UPDATE facts SET value = :value WHERE key = :key"
        values = {NOTES + key: notes, _NOTE_PROGRESS + key: json.dumps(vars(progress))}
        updates = (Statement(query, {"key": name, "value": text}) for name, text in values.items())
        return all(self._write_now(*updates))

    def model_limits(self, key: str) -> LearnedLimits | None:
        stored = self._fact(MODEL_LIMITS + key)
        return LearnedLimits(**json.loads(stored)) if stored else None

    def save_model_limits(self, key: str, limits: LearnedLimits) -> None:
        known = {name: value for name, value in vars(limits).items() if value}
        self._set_fact(MODEL_LIMITS + key, json.dumps(known))

    def tool_order(self, conversation: str, tools: str) -> list[int] | None:
        stored = self._fact(f"{_TOOL_ORDER}{conversation}:{tools}", conversation)
        return list(json.loads(stored)) if stored else None

    def save_tool_order(self, conversation: str, tools: str, order: list[int]) -> None:
        self._set_fact(f"{_TOOL_ORDER}{conversation}:{tools}", json.dumps(order), conversation)

    def tool_calls(self, project: str) -> dict[str, Counter[str]]:
        calls: dict[str, Counter[str]] = defaultdict(Counter)
        for conversation, tool, number in self._rows(self._sql.tool_calls, project=project):
            calls[conversation][tool] = number
        return calls

    def request_cut(self, conversation: str, focus: str) -> None:
        self._set_fact(_CUT_REQUEST + conversation, json.dumps(focus), conversation)

    def requested_cut(self, conversation: str) -> str | None:
        stored = self._fact(_CUT_REQUEST + conversation, conversation)
        focus: str | None = json.loads(stored or "null")
        return focus

    def clear_cut_request(self, conversation: str) -> None:
        self._set_fact(_CUT_REQUEST + conversation, "null", conversation)

    def project_root(self, conversation: str) -> str | None:
        """The folder of a conversation's project. None if no service has served it."""
        stored = self._fact(_PROJECT_ROOT + conversation, conversation)
        root: str | None = json.loads(stored or "null")
        return root

    def save_project_root(self, conversation: str, root: str) -> None:
        self._set_fact(_PROJECT_ROOT + conversation, json.dumps(root), conversation)

    def count_failure(self) -> None:
        key = {"key": _FAILURES}
        self._write(Statement(self._sql.add_counter, key), Statement(self._sql.count_up, key))

    def deletions(self) -> Deletions:
        found = self._facts([_ERASED, _FREED], "")
        return Deletions(erased=found.get(_ERASED, ""), freed=found.get(_FREED, ""))

    def erased_since(self, mark: str) -> Erased:
        rows = self._rows("SELECT hash FROM erasures WHERE mark > :mark", mark=int(mark or 0))
        # An older Satchel names nothing when it erases.
        return Erased(frozenset([hash_ for (hash_,) in rows] or [Erased.EVERYTHING]))

    def own(self, conversation: str, project: str, names: Iterable[str]) -> None:
        values = as_list(sorted(names)) | {"conversation": conversation, "project": project}
        self._write(Statement(self._sql.add_owner, values))

    def owned_by(self, conversation: str) -> set[str]:
        rows = self._rows("SELECT name FROM originals WHERE conversation = :id", id=conversation)
        return {name for (name,) in rows}

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        row = {"conversation": receipt.conversation, "time": receipt.time}
        statements = [_receipts.insert(receipt)]
        for id_, page in pages.items():
            content = {"id": id_, "page": _PAGE.dump_json(page).decode()}
            statements.append(Statement(self._sql.put_page, row | content))
        self._write(*statements)

    # The readers' side: `Reports`.

    def conversations(self) -> list[Conversation]:
        return self._conversations.read(self._fact(_ERASED) or "")

    def managed_conversations(self) -> set[str]:
        """Those with a request that was not only observed."""
        query = (
            "SELECT id FROM (SELECT DISTINCT conversation AS id FROM receipts) AS known"
            " WHERE EXISTS (SELECT 1 FROM receipts WHERE conversation = id AND NOT observed)"
        )
        return {id_ for (id_,) in self._rows(query)}

    def failures(self) -> int:
        return int(self._fact(_FAILURES) or 0)

    def receipts(self, conversation: str) -> list[Receipt]:
        return self._receipts("conversation = :id", id=conversation)

    def select(self, selection: Selection) -> list[Receipt]:
        where, values = self._condition(selection)
        return self._receipts(where, **values)

    def select_by_conversation(self, selection: Selection) -> Iterator[list[Receipt]]:
        """The same receipts, a conversation at a time, in the order of their first ones."""
        where, values = self._condition(selection)
        query = f"SELECT conversation FROM receipts WHERE {where} GROUP BY 1 ORDER BY min(rowid)"
        for (id_,) in self._rows(query, **values):
            if receipts := self._receipts(f"conversation = :one AND {where}", one=id_, **values):
                yield receipts

    def _condition(self, selection: Selection) -> tuple[str, dict[str, object]]:
        where = "time >= :since AND time < :until AND :project IN ('', project)"
        values = dict(vars(selection))
        if selection.conversation:
            id_ = resolve(selection.conversation, (found.id for found in self.conversations()))
            where += " AND (conversation = :id OR substr(conversation, 1, length(:below)) = :below)"
            values |= {"id": id_, "below": id_.subagent("")}
        return where, values

    def page(self, conversation: str, id_: str) -> Page | None:
        return self._pages("conversation = :of AND id = :id", of=conversation, id=id_).get(id_)

    def pages(self, conversation: str) -> dict[str, Page]:
        return self._pages("conversation = :of", of=conversation)

    # Deleting, for `retention`. A list of numbers has the sizes of the originals that went.

    @abstractmethod
    def files(self) -> list[StoredFile]:
        """The originals, the longest unused first."""

    @abstractmethod
    def erase(self, ids: Collection[str]) -> list[int]:
        """Deletes all that these conversations left, but no original that another one owns."""

    @abstractmethod
    def erase_all(self) -> list[int]: ...

    @abstractmethod
    def expire(self, before: float, originals: Collection[str]) -> list[int]:
        """Deletes these files, the edits that rest on them, and those last sent before then."""

    @abstractmethod
    def free(self, originals: Collection[str]) -> list[int]:
        """Deletes these files to make room. A conversation that goes on writes them again."""

    def stored_conversations(self) -> list[Conversation]:
        """Every conversation that has left a row, even if no request of it was answered."""
        rows = self._rows(self._sql.stored_conversations)
        return [Conversation(ConversationId(id_), *rest) for id_, *rest in rows]

    def owned(self) -> set[tuple[str, str]]:
        """The project and name of each archive file that a conversation owns."""
        return set(self._rows("SELECT project, name FROM originals"))

    def delete_pages(self, before: float) -> None:
        self._write(Statement("DELETE FROM pages WHERE time < :before", {"before": before}))

    def disown(self, names: Collection[str]) -> None:
        """Forgets who owned these archive files."""
        self._write(Statement(self._sql.disown, as_list(names)))

    def note_freed(self) -> None:
        """Tells running engines to check that their originals are still there."""
        self._set_fact(_FREED, str(time.time_ns()))

    def last_collected(self) -> float:
        """When old originals were last looked for, in seconds since the epoch. 0 if never."""
        return float(self._fact(_COLLECTED) or 0)

    def note_collected(self, now: float) -> None:
        self._set_fact(_COLLECTED, str(now))

    def _note_erased(self, ids: Iterable[str] | None) -> None:
        """Tells running engines to forget these conversations, or with None all."""
        mark = max(time.time_ns(), int(self._fact(_ERASED) or 0) + 1)
        # The empty name shows that the erasure was noted, even if it took no whole conversation.
        hashes = [Erased.EVERYTHING] if ids is None else ["", *map(Erased.hash_of, ids)]
        oldest = mark if ids is None else mark - _ERASURES_KEPT_NS
        self._write_now(
            Statement("DELETE FROM erasures WHERE mark < :oldest", {"oldest": oldest}),
            Statement(self._sql.add_erasures, as_list(hashes) | {"mark": mark}),
            Statement(self._sql.put_fact, {"key": _ERASED, "conversation": "", "value": str(mark)}),
        )

    def _delete_conversations(self, ids: Collection[str]) -> None:
        unused = Statement(self._sql.delete_unused_layers, {})
        self._write_now(*self._deleting(_TABLES_BY_CONVERSATION, ids), unused)
        self._note_erased(ids)

    def _delete_all(self) -> None:
        tables = (*_TABLES_BY_CONVERSATION, "layers")
        self._write_now(*(Statement(f"DELETE FROM {table}", {}) for table in tables))
        self._note_erased(None)

    def _delete_expired(self, before: float, originals: Collection[str]) -> bool:
        """Deletes the edits that were last sent before that time, or that rest on these files.

        A conversation whose latest edits go is no longer in use, so all its text goes with them.
        Receipts hold no text, and stay. False if no text was deleted.
        """
        values = as_list(originals) | {"before": before}
        ended = [id_ for (id_,) in self._rows(self._sql.expired_conversations, **values)]
        *deleted, _ = self._write_now(
            *self._deleting(("checkpoints", "facts", "pages", "results"), ended),
            Statement(self._sql.delete_expired_checkpoints, values),
            Statement(self._sql.delete_unused_layers, {}),
            Statement(self._sql.disown, values),
        )
        if any(deleted):
            self._note_erased(ended)
        return any(deleted)

    def _deleting(self, tables: Iterable[str], conversations: Iterable[str]) -> list[Statement]:
        where, values = f"WHERE conversation {self._sql.among}", as_list(conversations)
        return [Statement(f"DELETE FROM {table} {where}", values) for table in tables]

    def _receipts(self, where: str, **values: object) -> list[Receipt]:
        query = f"SELECT {_receipts.COLUMNS} FROM receipts WHERE {where} ORDER BY rowid"
        return _receipts.from_rows(self._rows(query, **values))

    def _pages(self, where: str, **values: object) -> dict[str, Page]:
        pages = {}
        for id_, text in self._rows(f"SELECT id, page FROM pages WHERE {where}", **values):
            with suppress(ValidationError):
                pages[id_] = _PAGE.validate_json(text)
        return pages

    def _fact(self, key: str, conversation: str | None = "") -> str | None:
        return self._facts([key], conversation).get(key)

    def _facts(self, keys: Sequence[str], conversation: str | None) -> Mapping[str, str]:
        """`conversation` is whose they are: empty for nobody's, and None if that is not known."""
        return self._look_up("SELECT key, value FROM facts WHERE key", keys)

    def _set_fact(self, key: str, value: str, conversation: str = "") -> None:
        row = {"key": key, "conversation": conversation, "value": value}
        self._write(Statement(self._sql.put_fact, row))

    def _look_up(self, query: str, keys: Sequence[str]) -> dict[str, str]:
        """Runs a query that ends in the name of a key's column, for any number of keys."""
        return dict(self._rows(f"{query} {self._sql.among}", **as_list(keys))) if keys else {}
