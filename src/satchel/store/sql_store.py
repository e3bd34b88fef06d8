"""The logic of both stores. `interface` says what each method means."""

import json
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Self

from satchel.base.conversation import ConversationId, resolve
from satchel.base.late_pydantic import TypeAdapter, ValidationError
from satchel.store import _receipts, state
from satchel.store.dialect import Statement
from satchel.store.interface import (
    Changes,
    Conversation,
    Deletions,
    Erased,
    LearnedLimits,
    Loaded,
    Selection,
    StoredCheckpoint,
    StoredFile,
    StoreError,
    Wanted,
)
from satchel.store.queries import Queries
from satchel.store.state import ConversationState, NoteProgress
from satchel.store.trace import Page, Receipt

_PAGE = TypeAdapter(Page)
_TABLES_BY_CONVERSATION = ("checkpoints", "facts", "originals", "receipts", "pages", "results")
_ERASURES_KEPT_NS = 365 * 86_400 * 10**9
# Keys in `facts` beside those of `state.py`. Those that end in a colon are prefixes.
CLAIM = "claim:"
_LIMITS = "lesson:"
_ANSWER = "notes:"
_PROJECT_ROOT = "root:"
_FAILURES = "engine:failures"
_ERASED = "gc:erased"
_FREED = "gc:freed"
_COLLECTED = "gc:last-run"
# Those of a conversation and those of nobody. The answers to its notes are many, and long.
_SELECT_FACTS = (
    "SELECT key, value FROM facts WHERE conversation IN ('', :conversation)"
    f" AND (substr(key, 1, {len(_ANSWER)}) != '{_ANSWER}' OR key = :notes)"
)
# Both write only where the note's progress is still stored, so that nothing outlives an erasure.
_ADD_ANSWER = (
    "INSERT INTO facts (key, conversation, value)"
    " SELECT :answer_key, conversation, :answer FROM facts WHERE key = :key"
)
_UPDATE_FACT = "UPDATE facts SET value = :value WHERE key = :key"
DELETE_FACT = "DELETE FROM facts WHERE key = :key"


def as_list(names: Iterable[str]) -> dict[str, object]:
    """The parameter `:list` of a query."""
    return {"list": json.dumps(list(names))}


class SqlStore(ABC):
    """A `Store` and its `Reports`, less the way to the database."""

    is_shared = False
    _sql: Queries

    def __init__(self) -> None:
        self._conversations = _receipts.ConversationList(self._rows)

    @abstractmethod
    def _read(self, *statements: Statement) -> list[list[Any]]:
        """The rows of each statement."""

    @abstractmethod
    def _write(self, *statements: Statement) -> list[int]:
        """The number of rows that each statement changed. It is all or nothing."""

    @abstractmethod
    def close(self) -> None: ...

    # The engine's side: `Store`.

    def briefly(self) -> Self:
        return self

    def load(self, wanted: Wanted) -> Loaded:
        claim = wanted.claim
        keys = state.row_keys(wanted.conversation, wanted.project)
        whose = {"conversation": wanted.conversation}
        held = {"held": json.dumps(list(wanted.held_layers))}
        statements = [
            Statement(_SELECT_FACTS, whose | {"notes": keys["notes"]}),
            Statement(self._sql.first_checkpoint, as_list(wanted.checkpoints) | held),
        ]
        if claim:
            row = whose | {"key": CLAIM + claim.key, "value": repr(claim.time)}
            statements.insert(0, Statement(self._sql.add_fact, row))
        *_, fact_rows, checkpoint_rows = self._read(*statements)
        facts = dict(fact_rows)
        try:
            return Loaded(
                state=state.from_rows(facts, keys),
                checkpoint=_checkpoint_in(checkpoint_rows),
                limits=_limits_in(facts),
                deletions=Deletions(erased=facts.get(_ERASED, ""), freed=facts.get(_FREED, "")),
                has_won=facts.get(CLAIM + claim.key) == repr(claim.time) if claim else None,
            )
        except ValueError:
            raise StoreError("the store holds a record that cannot be read") from None

    def commit(self, changes: Changes) -> bool:
        statements = [*self._checkpoint_statements(changes), *self._other_statements(changes)]
        changed = self._write(*statements) if statements else []
        return changes.checkpoint is None or bool(changed[0])

    def _checkpoint_statements(self, changes: Changes) -> Iterator[Statement]:
        """The first one changes a row unless another's checkpoint stands."""
        checkpoint = changes.checkpoint
        if checkpoint is None:
            return
        sql = self._sql.put_checkpoint if changes.overwrites else self._sql.add_checkpoint
        row = {"conversation": changes.conversation, "state": checkpoint.text}
        for key in checkpoint.keys:
            yield Statement(sql, row | {"key": key})
        for id_, edits in checkpoint.layers.items():
            yield Statement(self._sql.add_layer, {"id": id_, "edits": edits})

    def _other_statements(self, changes: Changes) -> Iterator[Statement]:
        whose = {"conversation": changes.conversation}
        keys = state.row_keys(changes.conversation, changes.project)
        for key, value in state.changed_rows(changes.was, changes.state, keys).items():
            yield self._put_fact(key, value, changes.conversation)
        for key, limits in changes.limits.items():
            known = {name: value for name, value in vars(limits).items() if value}
            yield self._put_fact(_LIMITS + key, json.dumps(known))
        for key, value in changes.results.items():
            yield Statement(self._sql.put_result, whose | {"key": key, "value": value})
        owned = [*changes.pointed_to, *((changes.project, name) for name in changes.files)]
        for project in sorted({project for project, _ in owned}):
            names = sorted(name for folder, name in owned if folder == project)
            yield Statement(self._sql.add_owner, as_list(names) | whose | {"project": project})
        if receipt := changes.receipt:
            yield _receipts.insert(receipt)
            row = {"conversation": receipt.conversation, "time": receipt.time}
            for id_, page in changes.pages.items():
                content = {"id": id_, "page": _PAGE.dump_json(page).decode()}
                yield Statement(self._sql.put_page, row | content)

    def results(self, conversation: str, keys: Sequence[str]) -> dict[str, str]:
        query = f"SELECT key, value FROM results WHERE key {self._sql.among}"
        own_last = "ORDER BY conversation = :id, rowid"
        return dict(self._rows(f"{query} {own_last}", **as_list(keys), id=conversation))

    def last_request(self, conversation: str) -> float:
        return 0

    def note(self, key: str) -> str:
        return self._fact(_ANSWER + key) or ""

    def end_note(self, key: str, progress: NoteProgress, answer: str) -> bool:
        ended = ConversationState(note_progress={key: progress})
        rows = state.changed_rows(ConversationState(), ended, state.row_keys("", ""))
        progress_key, value = rows.popitem()
        answer_row = {"key": progress_key, "answer_key": _ANSWER + key, "answer": answer}
        *_, updated = self._write(
            Statement(DELETE_FACT, {"key": _ANSWER + key}),
            Statement(_ADD_ANSWER, answer_row),
            Statement(_UPDATE_FACT, {"key": progress_key, "value": value}),
        )
        return bool(updated)

    def tool_calls(self, project: str) -> dict[str, Counter[str]]:
        calls: dict[str, Counter[str]] = defaultdict(Counter)
        for conversation, tool, number in self._rows(self._sql.tool_calls, project=project):
            calls[conversation][tool] = number
        return calls

    def count_failure(self) -> None:
        row = {"key": _FAILURES, "conversation": "", "value": "0"}
        self._write(Statement(self._sql.add_fact, row), Statement(self._sql.count_up, row))

    def erased_since(self, mark: str) -> Erased:
        rows = self._rows("SELECT hash FROM erasures WHERE mark > :mark", mark=int(mark or 0))
        # An older Satchel names nothing when it erases.
        return Erased(frozenset([hash_ for (hash_,) in rows] or [Erased.EVERYTHING]))

    def owned_by(self, conversation: str) -> set[str]:
        rows = self._rows("SELECT name FROM originals WHERE conversation = :id", id=conversation)
        return {name for (name,) in rows}

    # What commands and doors leave for an engine, or for each other.

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        self.commit(Changes(receipt=receipt, pages=pages))

    def request_cut(self, conversation: str, focus: str) -> None:
        self.commit(Changes(conversation, state=ConversationState(focus=focus)))

    def project_root(self, conversation: str) -> str | None:
        """The folder of a conversation's project. None if no service has served it."""
        root: str | None = json.loads(self._fact(_PROJECT_ROOT + conversation) or "null")
        return root

    def save_project_root(self, conversation: str, root: str) -> None:
        self._write(self._put_fact(_PROJECT_ROOT + conversation, json.dumps(root), conversation))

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
        self._write(self._put_fact(_FREED, str(time.time_ns())))

    def last_collected(self) -> float:
        """When old originals were last looked for, in seconds since the epoch. 0 if never."""
        return float(self._fact(_COLLECTED) or 0)

    def note_collected(self, now: float) -> None:
        self._write(self._put_fact(_COLLECTED, str(now)))

    def _note_erased(self, ids: Iterable[str] | None) -> None:
        """Tells running engines to forget these conversations, or with None all."""
        mark = max(time.time_ns(), int(self._fact(_ERASED) or 0) + 1)
        # The empty name shows that the erasure was noted, even if it took no whole conversation.
        hashes = [Erased.EVERYTHING] if ids is None else ["", *map(Erased.hash_of, ids)]
        oldest = mark if ids is None else mark - _ERASURES_KEPT_NS
        self._write(
            Statement("DELETE FROM erasures WHERE mark < :oldest", {"oldest": oldest}),
            Statement(self._sql.add_erasures, as_list(hashes) | {"mark": mark}),
            self._put_fact(_ERASED, str(mark)),
        )

    def _delete_conversations(self, ids: Collection[str]) -> None:
        unused = Statement(self._sql.delete_unused_layers, {})
        self._write(*self._deleting(_TABLES_BY_CONVERSATION, ids), unused)
        self._note_erased(ids)

    def _delete_all(self) -> None:
        tables = (*_TABLES_BY_CONVERSATION, "layers")
        self._write(*(Statement(f"DELETE FROM {table}", {}) for table in tables))
        self._note_erased(None)

    def _delete_expired(self, before: float, originals: Collection[str]) -> bool:
        """Deletes the edits that were last sent before that time, or that rest on these files.

        A conversation whose latest edits go is no longer in use, so all its text goes with them.
        Receipts hold no text, and stay. False if no text was deleted.
        """
        values = as_list(originals) | {"before": before}
        ended = [id_ for (id_,) in self._rows(self._sql.expired_conversations, **values)]
        *deleted, _ = self._write(
            *self._deleting(("checkpoints", "facts", "pages", "results"), ended),
            Statement(self._sql.delete_expired_checkpoints, values),
            Statement(self._sql.delete_unused_layers, {}),
            Statement(self._sql.disown, values),
        )
        if any(deleted):
            self._note_erased(ended)
        return any(deleted)

    def _deleting(self, tables: Iterable[str], conversations: Iterable[str]) -> list[Statement]:
        where = f"WHERE conversation {self._sql.among}"
        values = as_list(conversations)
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

    def _rows(self, query: str, **values: object) -> list[Any]:
        return self._read(Statement(query, values))[0]

    def _fact(self, key: str) -> str | None:
        rows = self._rows("SELECT value FROM facts WHERE key = :key", key=key)
        return str(rows[0][0]) if rows else None

    def _put_fact(self, key: str, value: str, conversation: str = "") -> Statement:
        row = {"key": key, "conversation": conversation, "value": value}
        return Statement(self._sql.put_fact, row)


def _checkpoint_in(rows: list[Any]) -> StoredCheckpoint | None:
    if not rows:
        return None
    key, text, _, _ = rows[0]
    return StoredCheckpoint([key], text, {id_: edits for _, _, id_, edits in rows if edits})


def _limits_in(facts: Mapping[str, str]) -> dict[str, LearnedLimits]:
    keys = (key for key in facts if key.startswith(_LIMITS))
    return {key.removeprefix(_LIMITS): LearnedLimits(**json.loads(facts[key])) for key in keys}
