"""The SQLite store: `SqlStore` on a file, or in memory, with what only a file needs."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from satchel.store._connection import Connection
from satchel.store.dialect import SQLITE, Statement
from satchel.store.interface import Deletions, DiskFullError, StoreError
from satchel.store.queries import Queries
from satchel.store.sql_store import SqlStore

FILE_NAME = "satchel.db"
_FEW_KEYS = 100
RetentionPolicy = Callable[["Database", float], None]
"""Given the store and the time, frees what is no longer to be kept. `retention` has two."""

# Satchel 0.1 copied one conversation's hand-over into the edits and views of the next.
_SELECT_BORROWERS = (
    "SELECT DISTINCT conversation FROM checkpoints"
    " WHERE EXISTS (SELECT 1 FROM json_each(state, '$.layers') WHERE value IN ("
    "SELECT layers.id FROM layers, json_each(edits, '$.known') AS source WHERE source.key LIKE"
    " 'handover%' AND substr(source.key, -1 - length(:id)) = char(10) || :id))"
)
# A row that is written again gets a new rowid, so the lowest are the longest unused.
_DELETE_OLDER_HALF = (
    "DELETE FROM {0} WHERE rowid IN"
    " (SELECT rowid FROM {0} ORDER BY rowid LIMIT (SELECT (count(*) + 1) / 2 FROM {0}))"
)


class Database(SqlStore):
    """With no home it is in memory; with no policy it keeps all."""

    _sql = Queries(SQLITE)

    def __init__(self, home: Path | None, policy: RetentionPolicy | None = None) -> None:
        super().__init__()
        self.path = home / FILE_NAME if home else None
        self._connection, self._policy = Connection(self.path), policy

    @property
    def exists(self) -> bool:
        return self.path is None or self.path.exists()

    @property
    def is_open(self) -> bool:
        return self._connection.is_open

    def close(self) -> None:
        self._connection.close()

    def deletions(self) -> Deletions:
        """An engine asks this first, so it creates the store."""
        if self.is_open:
            return super().deletions()
        with self._connection.reading():
            return super().deletions()

    def tidy(self, now: float) -> None:
        if self._policy:
            with suppress(StoreError, OSError):
                self._policy(self, now)

    def is_sound(self) -> bool:
        """Whether the file passes SQLite's own check for damage."""
        return self._rows("PRAGMA quick_check(1)") == [("ok",)]

    # Deleting, for `retention`.

    def erase(self, ids: Collection[str], delete_original: Callable[[str, str], None]) -> None:
        """Erases these conversations.

        `delete_original` gets the project and name of each file that only they own. It runs under
        the lock, so that no other conversation can come to own the file meanwhile.
        """
        with self._connection.writing():
            before = self.owned()
            borrowers = [name for id_ in ids for (name,) in self._rows(_SELECT_BORROWERS, id=id_)]
            self._write_now(*self._deleting(("checkpoints", "pages"), borrowers))
            self._delete_conversations(ids)
            for project, name in before - self.owned():
                delete_original(project, name)
        self._scrub()

    def erase_all(self) -> None:
        self._delete_all()
        self._scrub()

    def expire(self, before: float, originals: Collection[str]) -> None:
        """Deletes the edits that were last sent before that time, or that rest on these files."""
        with self._connection.writing():
            has_deleted = self._delete_expired(before, originals)
        if has_deleted:
            self._scrub()

    def delete_pages(self, before: float) -> None:
        super().delete_pages(before)
        self._rows("PRAGMA wal_checkpoint(TRUNCATE)")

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
            _DELETE_OLDER_HALF.format("checkpoints"),
            _DELETE_OLDER_HALF.format("facts"),
            self._sql.delete_unused_layers,
            "DELETE FROM originals"
            " WHERE conversation NOT IN (SELECT conversation FROM checkpoints)",
        )
        with self._connection.writing():
            while self.size() > max_bytes:
                if not any(self._write_now(*(Statement(sql, {}) for sql in halve))):
                    break

    def _scrub(self) -> None:
        """Tells running engines to forget, and clears deleted rows from the file and journal."""
        self._note_erased()
        with suppress(DiskFullError):  # a copy needs room; deleted rows are zeroed even without
            self._rows("VACUUM")
        is_busy, _, _ = self._rows("PRAGMA wal_checkpoint(TRUNCATE)")[0]
        if is_busy:
            raise StoreError(
                f"another program is reading {self.path}, so its journal still holds what was "
                "deleted; close that program and run `satchel gc`"
            )

    def _rows(self, query: str, **values: object) -> list[Any]:
        """A store that is not on disk has no rows, and is not created."""
        if not (self.is_open or self.exists):
            return []
        with self._connection.reading() as db:
            return db.execute(query, values).fetchall()

    def _look_up(self, query: str, keys: Sequence[str]) -> dict[str, str]:
        """For a few keys, a parameter each is quicker than a list in JSON."""
        if len(keys) > _FEW_KEYS or not self.is_open:
            return super()._look_up(query, keys)
        with self._connection.reading() as db:
            return dict(db.execute(f"{query} IN ({', '.join('?' * len(keys))})", keys))

    def _write_now(self, *statements: Statement) -> list[int]:
        with self._connection.writing() as db:
            return [db.execute(sql, values).rowcount for sql, values in statements]
