"""The SQLite store: `Store` on a file, or in memory, with what only a file needs."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from satchel.store import own_files
from satchel.store._connection import Connection
from satchel.store.interface import DiskFullError, StoredFile, StoreError
from satchel.store.queries import SQLITE, Queries, Statement
from satchel.store.sql_store import Store

RetentionPolicy = Callable[["Database", float], None]
"""Given the store and the time, frees what is no longer to be kept. `retention` has two."""

# A row that is written again gets a new rowid, so the lowest are the longest unused.
_DELETE_OLDER_HALF = (
    "DELETE FROM {0} WHERE rowid IN"
    " (SELECT rowid FROM {0} ORDER BY rowid LIMIT (SELECT (count(*) + 1) / 2 FROM {0}))"
)


class Database(Store):
    """With no home it is in memory; with no policy it keeps all."""

    _sql = Queries(SQLITE)

    def __init__(self, home: Path | None, policy: RetentionPolicy | None = None) -> None:
        self.path = home / own_files.FILE_NAME if home else None
        self._connection = Connection(self.path)
        self._policy = policy

    @property
    def exists(self) -> bool:
        return self.path is None or self.path.exists()

    @property
    def is_open(self) -> bool:
        return self._connection.is_open

    def close(self) -> None:
        self._connection.close()

    def tidy(self, now: float) -> None:
        if self._policy:
            with suppress(StoreError, OSError):
                self._policy(self, now)

    def is_sound(self) -> bool:
        """Whether the file passes SQLite's own check for damage."""
        return self._rows("PRAGMA quick_check(1)") == [("ok",)]

    # Deleting, for `retention`.

    def files(self) -> list[StoredFile]:
        found = []
        for path in self._originals():
            with suppress(FileNotFoundError):
                status = path.stat()
                found.append(
                    StoredFile(path.parent.name, path.name, status.st_mtime, status.st_size)
                )
        return sorted(found, key=lambda file: file.last_used)

    def unclaimed(self) -> list[Path]:
        """The originals that no conversation owns."""
        owned = self.owned()
        return [path for path in self._originals() if (path.parent.name, path.name) not in owned]

    def erase(self, ids: Collection[str]) -> list[int]:
        originals = self._originals()
        with self._connection.writing():  # so that no other conversation comes to own a file
            before = self.owned()
            super().erase(ids)
            disowned = before - self.owned()
            sizes = own_files.delete(p for p in originals if (p.parent.name, p.name) in disowned)
        self._scrub()
        return sizes

    def erase_all(self) -> list[int]:
        # Files go first: that needs no room on the disk, and makes some for the journal.
        sizes = own_files.delete(self._originals())
        try:
            super().erase_all()
            self._scrub()
        except DiskFullError:
            assert self.path
            sizes += own_files.delete(own_files.database(self.path.parent))
            with suppress(DiskFullError):
                super().erase_all()  # in a new file, to tell running engines
        return sizes

    def expire(self, before: float, originals: Collection[str]) -> bool:
        with self._connection.writing():
            has_deleted = super().expire(before, originals)
        if has_deleted:
            self._scrub()
        return has_deleted

    def free(self, originals: Collection[str]) -> list[int]:
        sizes = own_files.delete(path for path in self._originals() if path.name in originals)
        if sizes:
            self.note_freed()
        self.disown(originals)
        return sizes

    def _originals(self) -> list[Path]:
        projects = set()
        with suppress(StoreError):
            projects = {project for project, _ in self.owned()}
        return own_files.originals(self.path.parent, projects) if self.path else []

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
            _DELETE_OLDER_HALF.format("results"),
            self._sql.delete_unused_layers,
            "DELETE FROM originals"
            " WHERE conversation NOT IN (SELECT conversation FROM checkpoints)",
        )
        with self._connection.writing():
            while self.size() > max_bytes:
                if not any(self._write(*(Statement(sql) for sql in halve))):
                    break

    def _scrub(self) -> None:
        """Clears deleted rows from the file and its journal."""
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
        return super()._rows(query, **values)

    def _read(self, *statements: Statement) -> list[list[Any]]:
        with self._connection.reading() as db:
            return [db.execute(sql, values).fetchall() for sql, values, _ in statements]

    def _write(self, *statements: Statement) -> list[int]:
        with self._connection.writing() as db:
            return [db.execute(sql, values).rowcount for sql, values, _ in statements]
