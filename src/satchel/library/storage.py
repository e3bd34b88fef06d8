"""Where the library keeps edits and originals: in memory within a bound, or in a folder."""

import sqlite3
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from satchel.settings import Retention
from satchel.store import retention
from satchel.store.archive import FileArchive, MemoryArchive
from satchel.store.interface import Receipt, StoreError
from satchel.store.sqlite import Database
from satchel.store.trace import Page

_EDITS_SHARE = 0.25  # of the bound; the rest is for originals
# A row that is written again gets a new rowid, so the lowest are the longest unused.
_OLDER_HALF = (
    "DELETE FROM {0} WHERE rowid IN"
    " (SELECT rowid FROM {0} ORDER BY rowid LIMIT (SELECT (count(*) + 1) / 2 FROM {0}))"
)
_HALVE = (
    _OLDER_HALF.format("checkpoints"),
    _OLDER_HALF.format("facts"),
    "DELETE FROM layers WHERE id NOT IN"
    " (SELECT value FROM checkpoints, json_each(checkpoints.state, '$.layers'))",
    "DELETE FROM originals WHERE conversation NOT IN (SELECT conversation FROM checkpoints)",
)


class InMemory(Database):
    """What it drops is rebuilt from the history when that conversation next sends a request."""

    def __init__(self, max_bytes: int) -> None:
        super().__init__(None)
        self._max_bytes = int(_EDITS_SHARE * max_bytes)
        self.archive = MemoryArchive(max_bytes - self._max_bytes)

    @property
    def size(self) -> int:
        """The bytes that edits take."""
        with self.reading() as db:
            pages, free, page_size = (
                int(db.execute(f"PRAGMA {name}").fetchone()[0])
                for name in ("page_count", "freelist_count", "page_size")
            )
        return (pages - free) * page_size

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        """No report can read them here, and the engine keeps the totals."""

    def tidy(self) -> None:
        dropped = self.archive.trim()
        if not dropped and self.size <= self._max_bytes:
            return
        with self.writing() as db:
            names = set(dropped)
            gone = [row for row in db.execute("SELECT * FROM originals") if row[2] in names]
            db.executemany(
                "DELETE FROM originals WHERE (conversation, project, name) = (?, ?, ?)", gone
            )
            while self.size > self._max_bytes:
                if not sum(db.execute(statement).rowcount for statement in _HALVE):
                    break
        self.set_fact(retention.FREED, str(time.time_ns()))

    def _open(self) -> sqlite3.Connection:
        db = super()._open()
        db.execute("PRAGMA temp_store = MEMORY")  # or a large sort would spill to a file
        return db


class OnDisk(Database):
    """The command line's own layout, so that its reports and `gc` work on it."""

    def __init__(self, home: Path, project: str, limits: Retention) -> None:
        super().__init__(home)
        self.archive = FileArchive(home, project)
        self._home, self._retention = home, limits

    def tidy(self) -> None:
        with suppress(OSError):
            retention.collect_daily(self._home, self, self._retention, time.time())


Storage = InMemory | OnDisk


def make_room(storage: Storage) -> None:
    """A fault in the store is left for the request to report."""
    with suppress(StoreError):
        storage.tidy()


def owned_by(storage: Storage, conversation: str) -> set[str]:
    """The names of the originals that a conversation has written."""
    with storage.reading() as db:
        rows = db.execute("SELECT name FROM originals WHERE conversation = ?", (conversation,))
        return {name for (name,) in rows}
