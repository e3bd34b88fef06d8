"""Lists what conversations have left under the home, lets it expire, and erases it."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.conversation import ConversationId
from satchel.models import DAY
from satchel.settings import Retention
from satchel.store import own_files
from satchel.store.archive import MemoryArchive, claim_originals, last_used
from satchel.store.interface import Conversation, DiskFullError, StoreError
from satchel.store.sqlite import Database, RetentionPolicy

UNCLAIMED = ConversationId("unclaimed")
"""Stands for the originals that no conversation points to, as when `distill` is run by hand."""

SPARED_DAYS = 30  # what was used since then is not freed for the sake of size
VIEW_DAYS = 30
_TASK_DAYS = 14
_LOG_ENTRY = re.compile(rb"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", re.MULTILINE)


@dataclass(frozen=True)
class Freed:
    files: int = 0
    bytes: int = 0

    def __add__(self, other: "Freed") -> "Freed":
        return Freed(self.files + other.files, self.bytes + other.bytes)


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


def stored(home: Path, db: Database, others: Iterable[str] = ()) -> list[Conversation]:
    """Every conversation that has left anything, the latest first.

    `others` are the ids of those that have left something outside the store, such as a pin.
    """
    found = db.stored_conversations()
    files: dict[str, list[Path]] = {id_: [] for id_ in others}
    files |= own_files.records(home)
    if unclaimed := _unclaimed(home, db):
        files[UNCLAIMED] = unclaimed
    for id_ in files.keys() - {conversation.id for conversation in found}:
        used = max(map(last_used, files[id_]), default=0)
        found.append(Conversation(ConversationId(id_), "", 0, used))
    return sorted(found, key=lambda conversation: (-conversation.last_used, conversation.id))


def collect(home: Path, db: Database, retention: Retention, now: float) -> Freed:
    """Deletes all text that is past its age, then the oldest originals until the archive fits."""
    cutoff = now - retention.keep_days * DAY
    originals = _originals(home, db)
    expired = _unused(originals, cutoff)
    try:
        db.expire(cutoff, [path.name for path in expired])
        db.delete_pages(before=max(cutoff, now - VIEW_DAYS * DAY))
    finally:  # on a full disk, this makes room for the next try
        freed = _delete(expired)
    freed += _delete(_unused([p for p in originals if p.suffix == ".partial"], now - DAY))
    excess = sum(map(_size, originals)) - retention.max_megabytes * 1e6
    for path in sorted(_unused(originals, now - SPARED_DAYS * DAY), key=last_used):
        if excess > 0:
            excess -= _size(path)
            freed += _delete([path])
    if freed.files:
        db.note_freed()
    freed += _delete(_unused(own_files.task_notes(home), max(cutoff, now - _TASK_DAYS * DAY)))
    freed += _delete(_unused(own_files.damaged_databases(home), cutoff))
    for records in own_files.records(home).values():
        if max(map(last_used, records)) < cutoff:
            freed += _delete_records(records)
    _trim_logs(home, cutoff)
    db.note_collected(now)
    return freed


def erase(home: Path, db: Database, chosen: ConversationId) -> Freed:
    """Erases a conversation with its subagents.

    The log and any store that was set aside go too, since its part of them cannot be told apart.
    """
    freed = _delete(own_files.damaged_databases(home))
    freed += _delete_records(own_files.records(home).get(chosen.root, []))
    if chosen == UNCLAIMED:
        freed += _delete(_unclaimed(home, db))
    _trim_logs(home, before=None)
    ids = [found.id for found in db.stored_conversations() if chosen.includes(found.id)]
    for id_ in ids:  # Satchel 0.1 noted no owner for what the gateway and `distill` archived
        shown = (entry.text for page in db.pages(id_).values() for entry in page.entries)
        claim_originals(db, shown, conversation=id_)
    originals = {(path.parent.name, path.name): path for path in _originals(home, db)}

    def delete_original(project: str, name: str) -> None:
        nonlocal freed
        if path := originals.get((project, name)):
            freed += _delete([path])

    db.erase({chosen, *ids}, delete_original)
    return freed


def erase_all(home: Path, db: Database) -> Freed:
    """Erases every conversation, the log, search indexes and any store that was set aside."""
    # Files go first: that needs no room on the disk, and makes some for the database's journal.
    freed = _delete(_originals(home, db) + own_files.task_notes(home))
    freed += _delete(own_files.search_indexes(home) + own_files.damaged_databases(home))
    for records in own_files.records(home).values():
        freed += _delete_records(records)
    _trim_logs(home, before=None)
    try:
        db.erase_all()
    except DiskFullError:
        freed += _delete(own_files.database(home))
        with suppress(DiskFullError):
            db.erase_all()  # in a new file, to tell running engines
    return freed


def _originals(home: Path, db: Database) -> list[Path]:
    try:
        return own_files.originals(home, {project for project, _ in db.owned()})
    except StoreError:
        return own_files.originals(home, ())


def _unclaimed(home: Path, db: Database) -> list[Path]:
    owned = db.owned()
    return [path for path in _originals(home, db) if (path.parent.name, path.name) not in owned]


def _unused(paths: Iterable[Path], since: float) -> list[Path]:
    return [path for path in paths if last_used(path) < since]


def _trim_logs(home: Path, before: float | None) -> None:
    """Drops the entries from before that time, or with None all. A proxy may go on appending."""
    first = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(max(0, before or 0))).encode()
    for path in own_files.logs(home):
        with suppress(FileNotFoundError), path.open("r+b") as log:
            content = b"" if before is None else log.read()
            recent = (entry.start() for entry in _LOG_ENTRY.finditer(content) if entry[0] >= first)
            log.seek(0)
            log.write(content[next(recent, len(content)) :])
            log.truncate()


def _delete_records(records: list[Path]) -> Freed:
    """Deletes the files of one conversation, and their folder if that leaves it empty."""
    freed = _delete(records)
    if records:
        with suppress(OSError):
            records[0].parent.rmdir()
    return freed


def _delete(paths: Iterable[Path]) -> Freed:
    freed = Freed()
    for path in paths:
        with suppress(FileNotFoundError):
            size = _size(path)
            path.unlink()
            freed += Freed(1, size)
    return freed


def _size(path: Path) -> int:
    """In bytes; 0 for a file that has gone."""
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
