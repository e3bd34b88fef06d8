"""The connection to the SQLite file: opening it, waiting for locks, and setting damage aside."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from satchel.base.sqlite_file import connect
from satchel.store.interface import DiskFullError, StoreError
from satchel.store.migrations import FORMAT, migrate

_WAIT_SECONDS = 2.0
_WAIT_AGAIN_MS = 20
# SQLite reports a quota, or no room for its shared memory, as an I/O error.
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Connection:
    """Opens on first use, and again after a failure. With no path the database is in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._waits_briefly = False

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction. Within another, it is part of that."""
        with self.reading() as db:
            if db.in_transaction:
                yield db
                return
            with db:
                db.execute("BEGIN IMMEDIATE")
                if self._waits_briefly:
                    db.execute(f"PRAGMA busy_timeout = {int(_WAIT_SECONDS * 1000)}")
                    self._waits_briefly = False
                yield db

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self._connection and self._inode != self._inode_on_disk():
                    self.close()  # another process has set the file aside
                with self._opened() as db:
                    yield db
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """A full disk has no room for SQLite's shared memory, which a sole user can do without."""
        try:
            db = self._connection = self._connection or self._open("NORMAL")
        except sqlite3.Error as error:
            if _code_of(error) not in _NO_ROOM:
                raise
        else:
            yield db
            return
        db = self._connection = self._open("EXCLUSIVE")
        try:
            yield db
        finally:
            self.close()  # at once, since it locks other processes out

    def _open(self, locking_mode: str) -> sqlite3.Connection:
        db = connect(
            self.path, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        self._inode = self._inode_on_disk()
        try:
            db.execute(f"PRAGMA locking_mode = {locking_mode}")
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise StoreError(
                    f"the store {self.path} has format {version} and this Satchel reads up to "
                    f"{FORMAT}; upgrade Satchel"
                )
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
            if not self.path:
                db.execute("PRAGMA temp_store = MEMORY")  # or a large sort would spill to a file
            if not version:
                _use_write_ahead_log(db)
            migrate(db)
        except BaseException:
            db.close()
            raise
        return db

    def _inode_on_disk(self) -> int | None:
        try:
            return self.path.stat().st_ino if self.path else None
        except FileNotFoundError:
            return None

    def _failure(self, error: Exception) -> StoreError:
        code = _code_of(error)
        if code == sqlite3.SQLITE_BUSY and self._connection:
            # While the lock lasts, later requests do not wait for it in full.
            self._connection.execute(f"PRAGMA busy_timeout = {_WAIT_AGAIN_MS}")
            self._waits_briefly = True
        else:
            self.close()
        if self.path and code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            aside = f"{self.path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
            with suppress(OSError):
                if self._inode == self._inode_on_disk():
                    for suffix in ("-wal", "-shm"):
                        with suppress(FileNotFoundError):
                            Path(f"{self.path}{suffix}").rename(aside + suffix)
                    self.path.rename(aside)
                    return StoreError(f"the store was damaged and is set aside as {aside}")
        message = f"the store {self.path} cannot be used: {error}"
        if code in _NO_ROOM:
            return DiskFullError(f"{message}; free some space, as `satchel gc --all` does")
        return StoreError(message)


def _code_of(error: Exception) -> int:
    """SQLite's primary result code; 0 for an error that is not SQLite's."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _use_write_ahead_log(db: sqlite3.Connection) -> None:
    """Retries by itself, since SQLite does not wait for a lock when it changes the journal mode."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            db.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
