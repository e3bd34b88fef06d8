"""Frees old originals and edits, and erases conversations."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.conversation import ConversationId, resolve
from satchel.models import DAY
from satchel.settings import Retention
from satchel.store.archive import FOLDER_NAME, MemoryArchive
from satchel.store.sqlite import FILE_NAME, Database, RetentionPolicy

SPARED_DAYS = 30


@dataclass(frozen=True)
class Freed:
    files: int
    bytes: int


def daily(home: Path, retention: Retention) -> RetentionPolicy:
    """The policy of a store on disk: `collect`, once a day."""

    def apply(db: Database, now: float) -> None:
        if now - db.last_collected() > DAY:
            collect(home, db, retention, now)

    return apply


def bounded(archive: MemoryArchive, max_edit_bytes: int) -> RetentionPolicy:
    """The policy of a store in memory. What it drops is rebuilt from a conversation's history."""

    def apply(db: Database, now: float) -> None:
        dropped = archive.trim()
        if dropped or db.size() > max_edit_bytes:
            db.disown(dropped)
            db.shrink(max_edit_bytes)
            db.note_freed()

    return apply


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
        db.note_freed()
    db.delete_pages(before=now - SPARED_DAYS * DAY)
    db.note_collected(now)
    return freed


def erase(home: Path, db: Database, start: str) -> tuple[ConversationId, Freed]:
    """Erases the conversation whose id starts so, with its subagents, and gives the id's root."""
    known = db.conversation_ids()
    chosen = resolve(start, known)
    freed: list[Freed] = []

    def delete_original(project: str, name: str) -> None:
        freed.append(_delete([home / FOLDER_NAME / project / name]))

    db.erase([id_ for id_ in known if chosen.includes(id_)], delete_original)
    return chosen.root, Freed(sum(one.files for one in freed), sum(one.bytes for one in freed))


def erase_all(home: Path, db: Database) -> Freed:
    """Erases every conversation, the log, search indexes and any store that was set aside."""
    patterns = (
        f"{FOLDER_NAME}/*/*",
        f"{FILE_NAME}.damaged-*",
        "satchel.log*",
        "code/*",
        "vectors/*",
    )
    db.erase_all()
    return _delete(path for pattern in patterns for path in home.glob(pattern))


def _delete(paths: Iterable[Path]) -> Freed:
    sizes = []
    for path in list(paths):
        with suppress(FileNotFoundError, IsADirectoryError):
            size = path.stat().st_size
            path.unlink()
            sizes.append(size)
    return Freed(len(sizes), sum(sizes))
