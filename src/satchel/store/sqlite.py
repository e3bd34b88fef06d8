"""The SQLite store."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic_core import to_json

from satchel.paths import make_private
from satchel.store.interface import Deletions, LearnedLimits, Receipt, StoreError
from satchel.store.trace import Page

FILE_NAME = "satchel.db"
FORMAT = 1
_WAIT_SECONDS = 2.0
_WAIT_AGAIN_MS = 20
_SCHEMA = (
    "checkpoints (key TEXT PRIMARY KEY, conversation TEXT NOT NULL, state TEXT NOT NULL)",
    "layers (id TEXT PRIMARY KEY, edits TEXT NOT NULL)",
    "facts (key TEXT PRIMARY KEY, conversation TEXT NOT NULL, value TEXT NOT NULL)",
    "originals (conversation TEXT, project TEXT, name TEXT,"
    " PRIMARY KEY (conversation, project, name)) WITHOUT ROWID",
    "receipts (time REAL, project TEXT, conversation TEXT, model TEXT, observed INTEGER, cut TEXT,"
    " tokens INTEGER, unmanaged_tokens INTEGER, cache_read INTEGER, cache_written INTEGER,"
    " output INTEGER, cost REAL, unmanaged_cost REAL, dollars_per_million REAL, trace TEXT)",
    "pages (conversation TEXT, id TEXT, time REAL, page TEXT, PRIMARY KEY (conversation, id))",
)


class Database:
    """Opens on first use, and again after a failure. With no home it lives in memory."""

    def __init__(self, home: Path | None) -> None:
        self.path = home / FILE_NAME if home else None
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def checkpoints(self, keys: Sequence[str]) -> dict[str, str]:
        return self._select("SELECT key, state FROM checkpoints WHERE key IN", keys)

    def layers(self, ids: Sequence[str]) -> dict[str, str]:
        return self._select("SELECT id, edits FROM layers WHERE id IN", ids)

    def save(
        self,
        keys: Sequence[str],
        conversation: str,
        checkpoint: str,
        layers: Mapping[str, str],
        overwrite: bool,
    ) -> bool:
        with self.writing() as db:
            if not overwrite and self.checkpoints(keys[:1]):
                return False
            db.executemany("INSERT OR IGNORE INTO layers VALUES (?, ?)", layers.items())
            rows = [(key, conversation, checkpoint) for key in keys]
            db.executemany("INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?)", rows)
            return True

    def fact(self, key: str) -> str | None:
        return self._select("SELECT key, value FROM facts WHERE key IN", [key]).get(key)

    def set_fact(self, key: str, value: str, conversation: str = "") -> None:
        with self.writing() as db:
            db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?, ?)", (key, conversation, value))

    def increment(self, key: str) -> None:
        with self.writing() as db:
            db.execute(
                "INSERT INTO facts VALUES (?, '', 1) ON CONFLICT DO UPDATE SET value = value + 1",
                (key,),
            )

    def user_messages(self, key: str) -> list[str]:
        return list(json.loads(self.fact(f"words:{key}") or "[]"))

    def save_user_messages(self, key: str, conversation: str, messages: list[str]) -> None:
        self.set_fact(f"words:{key}", json.dumps(messages), conversation)

    def model_limits(self, key: str) -> LearnedLimits | None:
        stored = self.fact(f"lesson:{key}")
        return LearnedLimits(**json.loads(stored)) if stored else None

    def save_model_limits(self, key: str, limits: LearnedLimits) -> None:
        self.set_fact(f"lesson:{key}", json.dumps({k: v for k, v in vars(limits).items() if v}))

    def request_cut(self, conversation: str, focus: str) -> None:
        self.set_fact(f"cut:{conversation}", json.dumps(focus), conversation)

    def requested_cut(self, conversation: str) -> str | None:
        focus: str | None = json.loads(self.fact(f"cut:{conversation}") or "null")
        return focus

    def clear_cut_request(self, conversation: str) -> None:
        self.set_fact(f"cut:{conversation}", "null", conversation)

    def count_failure(self) -> None:
        self.increment("engine:failures")

    def deletions(self) -> Deletions:
        found = self._select("SELECT key, value FROM facts WHERE key IN", ["gc:erased", "gc:freed"])
        return Deletions(found.get("gc:erased", ""), found.get("gc:freed", ""))

    def own(self, conversation: str, project: str, names: Iterable[str]) -> None:
        rows = ((conversation, project, name) for name in names)
        with self.writing() as db:
            db.executemany("INSERT OR IGNORE INTO originals VALUES (?, ?, ?)", rows)

    def add_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        values = [*(vars(receipt) | {"trace": to_json(receipt.trace).decode()}).values()]
        rows = [
            (receipt.conversation, id_, receipt.time, to_json(page).decode())
            for id_, page in pages.items()
        ]
        with self.writing() as db:
            db.execute(f"INSERT INTO receipts VALUES ({', '.join('?' * len(values))})", values)
            db.executemany("INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?)", rows)

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _select(self, query: str, keys: Sequence[str]) -> dict[str, str]:
        found: dict[str, str] = {}
        with self.reading() as db:
            for start in range(0, len(keys), 500):
                batch = keys[start : start + 500]
                found.update(db.execute(f"{query} ({', '.join('?' * len(batch))})", batch))
        return found

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as db, db:
            db.execute("BEGIN IMMEDIATE")
            db.execute(f"PRAGMA busy_timeout = {int(_WAIT_SECONDS * 1000)}")
            yield db

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            try:
                if self._connection and self._inode != self._inode_on_disk():
                    self.close()  # another process has set the file aside
                self._connection = self._connection or self._open()
                yield self._connection
            except (sqlite3.Error, OSError) as error:
                raise self._failure(error) from error

    def _open(self) -> sqlite3.Connection:
        if self.path:
            make_private(self.path.parent)
            # Closing any descriptor of the file drops this process's locks on it, so an existing
            # one is left to SQLite.
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        self._inode = self._inode_on_disk()
        db = sqlite3.connect(
            self.path or ":memory:",
            timeout=_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT:
                raise StoreError(
                    f"the store {self.path} has format {version} and this Satchel reads up to "
                    f"{FORMAT}; upgrade Satchel"
                )
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON")
            if version < FORMAT:
                _create(db)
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
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_BUSY and self._connection:
            # While the lock lasts, later requests do not wait for it in full.
            self._connection.execute(f"PRAGMA busy_timeout = {_WAIT_AGAIN_MS}")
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
        return StoreError(f"the store {self.path} cannot be used: {error}")


def _create(db: sqlite3.Connection) -> None:
    tables = "".join(f"CREATE TABLE IF NOT EXISTS {table};" for table in _SCHEMA)
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        # SQLite does not wait for a lock when it changes the journal mode.
        try:
            db.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    tables += "CREATE INDEX IF NOT EXISTS by_conversation ON receipts (conversation, time);"
    db.executescript(f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {FORMAT}; COMMIT")
