"""The store, less the way to its database, which is SQLite's or PostgreSQL's."""

import json
import time
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

from satchel.store import state
from satchel.store.interface import (
    Changes,
    Conversation,
    Deletions,
    Erased,
    LearnedLimits,
    Loaded,
    StoredCheckpoint,
    StoredFile,
    StoreError,
    Wanted,
)
from satchel.store.queries import Queries, Statement, add, as_list
from satchel.store.reports import FAILURES, PAGE, Reports, adding
from satchel.store.state import ConversationState, NoteProgress
from satchel.store.trace import Page, Receipt

_TABLES_BY_CONVERSATION = ("checkpoints", "facts", "originals", "receipts", "pages", "results")
_ERASURES_KEPT_NS = 365 * 86_400 * 10**9
# Keys in `facts` beside those of `state.py`. Those that end in a colon are prefixes.
CLAIM = "claim:"
_LIMITS = "lesson:"
_PROJECT_ROOT = "root:"
_ERASED = "gc:erased"
_FREED = "gc:freed"
_COLLECTED = "gc:last-run"
_SELECT_FACTS = "SELECT key, value FROM facts WHERE conversation IN ('', :conversation)"


class Store(Reports):
    """An ordinary request is a `load` and a `commit`. Each is one round trip."""

    _sql: Queries

    @abstractmethod
    def _write(self, *statements: Statement) -> list[int]:
        """The number of rows that each statement changed. It is all or nothing."""

    @property
    @abstractmethod
    def is_open(self) -> bool:
        """Whether this process has used the store, and has not lost it since."""

    @abstractmethod
    def tidy(self, now: float) -> None:
        """Applies the store's retention policy. A fault is left for a request to report."""

    @abstractmethod
    def close(self) -> None: ...

    def briefly(self) -> Self:
        """The store for one call of the engine, with one bound on all of that call's waiting."""
        return self

    def load(self, wanted: Wanted) -> Loaded:
        claim = wanted.claim
        keys = state.row_keys(wanted.conversation, wanted.project)
        whose = {"conversation": wanted.conversation}
        held = {"held": json.dumps(list(wanted.held_layers))}
        statements = [
            Statement(_SELECT_FACTS, whose),
            Statement(self._sql.first_checkpoint, as_list(wanted.checkpoints) | held),
        ]
        if claim:
            statements.insert(
                0, add("facts", key=CLAIM + claim.key, value=repr(claim.time), **whose)
            )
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
        """False if another's checkpoint stands. All else is written, or with a fault nothing."""
        statements = list(self._statements(changes))
        changed = self._write(*statements) if statements else []
        return changes.checkpoint is None or bool(changed[0])

    def _statements(self, changes: Changes) -> Iterator[Statement]:
        """Those of a commit. Any checkpoint's come first."""
        put = self._sql.put
        whose = {"conversation": changes.conversation}
        if checkpoint := changes.checkpoint:
            write = put if changes.overwrites else add
            for key in checkpoint.keys:
                yield write("checkpoints", key=key, state=checkpoint.text, **whose)
            for id_, edits in checkpoint.layers.items():
                yield add("layers", id=id_, edits=edits)
        keys = state.row_keys(changes.conversation, changes.project)
        for key, value in state.changed_rows(changes.was, changes.state, keys).items():
            yield self._put_fact(key, value, changes.conversation)
        for key, limits in changes.limits.items():
            known = {name: value for name, value in vars(limits).items() if value}
            yield self._put_fact(_LIMITS + key, json.dumps(known))
        for key, value in changes.results.items():
            yield put("results", key=key, value=value, **whose)
        owned = [*changes.pointed_to, *((changes.project, name) for name in changes.files)]
        for project in sorted({project for project, _ in owned}):
            names = sorted(name for folder, name in owned if folder == project)
            yield Statement(self._sql.add_owner, as_list(names) | whose | {"project": project})
        if receipt := changes.receipt:
            yield adding(receipt)
            row = {"conversation": receipt.conversation, "time": receipt.time}
            for id_, page in changes.pages.items():
                yield put("pages", id=id_, page=PAGE.dump_json(page).decode(), **row)

    # What only some requests need.

    def results(self, conversation: str, keys: Sequence[str]) -> dict[str, str]:
        """Tool results by key: the conversation's own, or else its origin's."""
        query = f"SELECT key, value FROM results WHERE key {self._sql.among}"
        query += " ORDER BY conversation = :id, rowid"
        values = as_list(keys) | {"id": conversation}
        return dict(self._read(Statement(query, values, texts_read=len(keys)))[0])

    def last_request(self, conversation: str) -> float:
        """When its latest request came to any replica; 0 if none has, or there are no replicas."""
        return 0

    def end_note(self, key: str, progress: NoteProgress) -> None:
        """Writes only where its beginning is still stored, so that nothing outlives an erasure."""
        ended = ConversationState(note_progress={key: progress})
        rows = state.changed_rows(ConversationState(), ended, state.row_keys("", ""))
        row, value = rows.popitem()
        update = "UPDATE facts SET value = :value WHERE key = :key"
        self._write(Statement(update, {"key": row, "value": value}))

    def tool_calls(self, project: str) -> dict[str, Counter[str]]:
        """How often each tool was called, by conversation, in the project's recent receipts."""
        calls: dict[str, Counter[str]] = defaultdict(Counter)
        for conversation, tool, number in self._rows(self._sql.tool_calls, project=project):
            calls[conversation][tool] = number
        return calls

    def count_failure(self) -> None:
        count_up = "UPDATE facts SET value = CAST(value AS bigint) + 1 WHERE key = :key"
        start = add("facts", key=FAILURES, conversation="", value="0")
        self._write(start, Statement(count_up, {"key": FAILURES}))

    def erased_since(self, mark: str) -> Erased:
        """What has gone since `Deletions` had this mark. Everything, if that is not known."""
        rows = self._rows("SELECT hash FROM erasures WHERE mark > :mark", mark=int(mark or 0))
        # An older Satchel names nothing when it erases.
        return Erased(frozenset([hash_ for (hash_,) in rows] or [Erased.EVERYTHING]))

    def owned_by(self, conversation: str) -> set[str]:
        """The names of the archive files that a conversation owns."""
        rows = self._rows("SELECT name FROM originals WHERE conversation = :id", id=conversation)
        return {name for (name,) in rows}

    # What commands and doors leave for an engine, or for each other.

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        self.commit(Changes(receipt=receipt, pages=pages))

    def request_cut(self, conversation: str, focus: str) -> None:
        self.commit(Changes(conversation, state=ConversationState(focus=focus)))

    def take_back(self, conversation: str, since: float) -> bool:
        """Whether a decision of that very time was stored. If so it goes, with all later ones."""
        own = f"FROM checkpoints WHERE conversation = :id AND {self._sql.time}"
        delete = f"DELETE {own} >= :since AND EXISTS (SELECT 1 {own} = :since)"
        (deleted,) = self._write(Statement(delete, {"id": conversation, "since": since}))
        if deleted:
            self._note_erased([conversation])
        return bool(deleted)

    def project_root(self, conversation: str) -> str | None:
        """The folder of a conversation's project. None if no service has served it."""
        root: str | None = json.loads(self._fact(_PROJECT_ROOT + conversation) or "null")
        return root

    def save_project_root(self, conversation: str, root: str) -> None:
        self._write(self._put_fact(_PROJECT_ROOT + conversation, json.dumps(root), conversation))

    def kept_sums(self, key: str, stamp: str) -> bytes:
        """What a report has kept under this key. Empty unless it has this stamp."""
        query = "SELECT value FROM sums WHERE key = :key AND stamp = :stamp"
        return b"".join(value for (value,) in self._rows(query, key=key, stamp=stamp))

    def keep_sums(self, key: str, stamp: str, value: bytes, of: Collection[str]) -> None:
        """Keeps the sums `of` these conversations, unless one has been erased meanwhile."""
        found = "SELECT count(DISTINCT conversation) FROM receipts WHERE conversation"
        check = f"DELETE FROM sums WHERE key = :key AND ({found} {self._sql.among}) < :count"
        self._write(
            self._sql.put("sums", key=key, stamp=stamp, value=value),
            Statement(check, as_list(of) | {"key": key, "count": len(of)}),
        )

    # Deleting, for `retention`. A list of numbers has the sizes of the originals that went.

    @abstractmethod
    def files(self) -> list[StoredFile]:
        """The originals, the longest unused first."""

    def erase(self, ids: Collection[str]) -> list[int]:
        """Deletes all that these conversations left, but no original that another one owns."""
        unused = Statement(self._sql.delete_unused_layers)
        sums = Statement("DELETE FROM sums")
        self._write(*self._deleting(_TABLES_BY_CONVERSATION, ids), unused, sums)
        self._note_erased(ids)
        return []

    def erase_all(self) -> list[int]:
        tables = (*_TABLES_BY_CONVERSATION, "layers", "sums")
        self._write(*(Statement(f"DELETE FROM {table}") for table in tables))
        self._note_erased(None)
        return []

    def expire(self, before: float, originals: Collection[str]) -> bool:
        """Whether any edits went: those last sent before that time, or that rest on these files.

        A conversation whose latest edits go is no longer in use, so all its text goes with them.
        Receipts hold no text, and stay.
        """
        values = as_list(originals) | {"before": before}
        ended = [id_ for (id_,) in self._rows(self._sql.expired_conversations, **values)]
        deleted = self._write(
            *self._deleting(("checkpoints", "facts", "pages", "results"), ended),
            Statement(self._sql.delete_expired_checkpoints, values),
            Statement(self._sql.delete_unused_layers),
        )
        if any(deleted):
            self._note_erased(ended)
        return any(deleted)

    @abstractmethod
    def free(self, originals: Collection[str]) -> list[int]:
        """Deletes these files. A conversation that goes on writes them again."""

    def stored_conversations(self) -> list[Conversation]:
        """Every conversation that has left a row, even if no request of it was answered."""
        return self._conversations(self._sql.stored_conversations)

    def owned(self) -> set[tuple[str, str]]:
        """The project and name of each archive file that a conversation owns."""
        return set(self._rows("SELECT project, name FROM originals"))

    def delete_pages(self, before: float) -> None:
        self._write(Statement("DELETE FROM pages WHERE time < :before", {"before": before}))

    def disown(self, names: Collection[str]) -> None:
        """Forgets who owned these archive files."""
        self._write(
            Statement(f"DELETE FROM originals WHERE name {self._sql.among}", as_list(names))
        )

    def note_freed(self) -> None:
        """Tells running engines to check that their originals are still there."""
        self._write(self._put_fact(_FREED, str(time.time_ns())))

    def last_collected(self) -> float:
        """When old originals were last looked for, in seconds since the epoch. 0 if never."""
        return float(self._fact(_COLLECTED) or 0)

    def note_collected(self, now: float) -> None:
        self._write(self._put_fact(_COLLECTED, str(now)))

    def _note_erased(self, ids: Iterable[str] | None) -> None:
        """Tells running engines to forget these conversations, or with None all.

        Every erasure and every expiry of text passes through here.
        """
        mark = max(time.time_ns(), int(self._fact(_ERASED) or 0) + 1)
        # The empty name shows that the erasure was noted, even if it took no whole conversation.
        hashes = [Erased.EVERYTHING] if ids is None else ["", *map(Erased.hash_of, ids)]
        oldest = mark if ids is None else mark - _ERASURES_KEPT_NS
        self._write(
            Statement("DELETE FROM erasures WHERE mark < :oldest", {"oldest": oldest}),
            *(add("erasures", mark=mark, hash=each) for each in hashes),
            self._put_fact(_ERASED, str(mark)),
        )

    def _deleting(self, tables: Iterable[str], conversations: Iterable[str]) -> list[Statement]:
        where = f"WHERE conversation {self._sql.among}"
        values = as_list(conversations)
        return [Statement(f"DELETE FROM {table} {where}", values) for table in tables]

    def _put_fact(self, key: str, value: str, conversation: str = "") -> Statement:
        return self._sql.put("facts", key=key, conversation=conversation, value=value)


def _checkpoint_in(rows: list[Any]) -> StoredCheckpoint | None:
    if not rows:
        return None
    key, text, _, _ = rows[0]
    return StoredCheckpoint([key], text, {id_: edits for _, _, id_, edits in rows if edits})


def _limits_in(facts: Mapping[str, str]) -> dict[str, LearnedLimits]:
    keys = (key for key in facts if key.startswith(_LIMITS))
    return {key.removeprefix(_LIMITS): LearnedLimits(**json.loads(facts[key])) for key in keys}
