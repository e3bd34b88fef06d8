"""Frees old originals, and erases conversations."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.errors import SatchelError
from satchel.settings import Retention
from satchel.store.archive import FOLDER_NAME
from satchel.store.sqlite import FILE_NAME, Database

DAY = 86_400
SPARED_DAYS = 30
# Running engines watch these facts: one tells them to check their originals, one to forget.
FREED, ERASED = "gc:freed", "gc:erased"
_LAST_RUN = "gc:last-run"
_TABLES = ("checkpoints", "facts", "originals", "receipts", "pages")


@dataclass(frozen=True)
class Freed:
    files: int
    bytes: int


@dataclass(frozen=True)
class Conversation:
    id: str
    project: str
    requests: int
    last_used: float

    def __str__(self) -> str:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.last_used))
        return f"{self.id}  {used}  {self.requests:>5} requests  {self.project}"


def collect(home: Path, db: Database, retention: Retention, now: float) -> Freed:
    """Frees what is past its age, then the oldest until the archive fits. Edits are kept."""
    files = []
    for path in (home / FOLDER_NAME).glob("*/*"):
        with suppress(FileNotFoundError):
            status = path.stat()
            files.append((status.st_mtime, status.st_size, path))
    excess = sum(size for _, size, _ in files) - retention.max_megabytes * 1e6
    doomed = []
    for used, size, path in sorted(files):
        days = (now - used) / DAY
        abandoned = path.suffix == ".partial" and days > 1
        if abandoned or (days > SPARED_DAYS and (days > retention.keep_days or excess > 0)):
            doomed.append(path)
            excess -= size
    freed = _delete(doomed)
    if freed.files:
        db.set_fact(FREED, str(time.time_ns()))
    with db.writing() as connection:
        connection.execute("DELETE FROM pages WHERE time < ?", (now - SPARED_DAYS * DAY,))
    db.set_fact(_LAST_RUN, str(now))
    return freed


def collect_daily(home: Path, db: Database, retention: Retention, now: float) -> None:
    if now - float(db.fact(_LAST_RUN) or 0) > DAY:
        collect(home, db, retention, now)


def conversations(db: Database) -> list[Conversation]:
    with db.reading() as connection:
        rows = connection.execute(
            "SELECT conversation, project, count(*), max(time) FROM receipts"
            " GROUP BY conversation, project ORDER BY 4 DESC"
        )
        return [Conversation(*row) for row in rows]


def erase(home: Path, db: Database, prefix: str) -> tuple[str, Freed]:
    """Erases the conversation whose id starts so, with its subagents, and gives that id."""
    with db.writing() as connection:
        query = " UNION ".join(f"SELECT conversation FROM {table}" for table in _TABLES)
        ids = [id_ for (id_,) in connection.execute(query) if prefix and id_.startswith(prefix)]
        ids = [id_ for id_ in ids if prefix in (id_, id_.partition("/")[0])] or ids
        found = len({id_.partition("/")[0] for id_ in ids})
        if found != 1:
            raise SatchelError(
                f"{found or 'no'} conversations start with {prefix!r}; see `satchel gc --list`"
            )
        files = "SELECT project, name FROM originals"
        before = set(connection.execute(files))
        for table in _TABLES:
            connection.executemany(f"DELETE FROM {table} WHERE conversation = ?", zip(ids))
        states = connection.execute("SELECT state FROM checkpoints")
        used = {layer for (state,) in states for layer in json.loads(state)["layers"]}
        unused = [row for row in connection.execute("SELECT id FROM layers") if row[0] not in used]
        connection.executemany("DELETE FROM layers WHERE id = ?", unused)
        orphans = before - set(connection.execute(files))
        freed = _delete(home / FOLDER_NAME / project / name for project, name in orphans)
    _scrub(db)
    return min(ids).partition("/")[0], freed


def erase_all(home: Path, db: Database) -> Freed:
    """Erases every conversation, the log, search indexes and any store that was set aside."""
    patterns = (
        f"{FOLDER_NAME}/*/*",
        f"{FILE_NAME}.damaged-*",
        "satchel.log*",
        "code/*",
        "vectors/*",
    )
    with db.writing() as connection:
        for table in (*_TABLES, "layers"):
            connection.execute(f"DELETE FROM {table}")
    _scrub(db)
    return _delete(path for pattern in patterns for path in home.glob(pattern))


def _scrub(db: Database) -> None:
    """Leaves no trace of deleted rows in the file or its journal."""
    db.set_fact(ERASED, str(time.time_ns()))
    with db.reading() as connection:
        connection.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")


def _delete(paths: Iterable[Path]) -> Freed:
    sizes = []
    for path in list(paths):
        with suppress(FileNotFoundError, IsADirectoryError):
            size = path.stat().st_size
            path.unlink()
            sizes.append(size)
    return Freed(len(sizes), sum(sizes))
