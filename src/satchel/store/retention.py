"""Lists what conversations have left, lets it expire, and erases it: in either store, and the home.

The stores delete their own rows and originals. A list of numbers has the sizes of files that went.
"""

import re
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from satchel.base import history_file
from satchel.base.conversation import ConversationId
from satchel.base.models import DAY
from satchel.base.settings import Retention
from satchel.store import own_files
from satchel.store.archive import MemoryArchive, last_used
from satchel.store.interface import Conversation
from satchel.store.sql_store import Store
from satchel.store.sqlite import Database, RetentionPolicy

UNCLAIMED = ConversationId("unclaimed")
"""Stands for the originals that no conversation points to, as when `distill` is run by hand."""

SPARED_DAYS = 30  # what was used since then is not freed for the sake of size
VIEW_DAYS = 30
_TASK_DAYS = 14
_LOG_ENTRY = re.compile(rb"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", re.MULTILINE)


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


def stored(home: Path, db: Store, others: Iterable[str] = ()) -> list[Conversation]:
    """Every conversation that has left anything, the latest first.

    `others` are the ids of those that have left something outside the store, such as a pin.
    """
    found = db.stored_conversations()
    files: dict[str, list[Path]] = {id_: [] for id_ in others}
    files |= own_files.records(home)
    if isinstance(db, Database) and (unclaimed := db.unclaimed()):
        files[UNCLAIMED] = unclaimed
    for id_ in files.keys() - {conversation.id for conversation in found}:
        used = max(map(last_used, files[id_]), default=0)
        found.append(Conversation(ConversationId(id_), "", 0, used))
    return sorted(found, key=lambda conversation: (-conversation.last_used, conversation.id))


def collect(home: Path, db: Store, retention: Retention, now: float) -> list[int]:
    """Deletes all text that is past its age, then the oldest originals until the archive fits."""
    freed = collect_in_store(db, retention, now)
    cutoff = now - retention.keep_days * DAY
    old = _unused(own_files.task_notes(home), max(cutoff, now - _TASK_DAYS * DAY))
    old += _unused(own_files.damaged_databases(home), cutoff)
    freed += own_files.delete(old)
    for records in own_files.records(home).values():
        if own_files.may_expire(records) and max(map(last_used, records)) < cutoff:
            freed += _delete_records(records)
    _trim_logs(home, cutoff)
    if retention.has_history:
        history_file.expire(home, cutoff, now - VIEW_DAYS * DAY)
    else:
        history_file.delete(home)
    return freed


def collect_in_store(db: Store, retention: Retention, now: float) -> list[int]:
    """The part of `collect` that needs no home."""
    cutoff = now - retention.keep_days * DAY
    files = db.files()
    # A name goes from every project at once, so its latest use counts.
    used = {file.name: file.last_used for file in files}
    expired = {name for name in used if used[name] < cutoff}
    unwanted = {name for name in used if name.endswith(".partial") and used[name] < now - DAY}
    left = [file for file in files if file.name not in expired and file.name not in unwanted]
    excess = sum(file.size for file in left) - retention.max_megabytes * 1e6
    for file in left:
        if excess > 0 and used[file.name] < now - SPARED_DAYS * DAY:
            unwanted.add(file.name)
            excess -= file.size
    try:
        db.expire(cutoff, expired)
    finally:  # on a full disk, this makes room for the next try
        freed = db.free(expired | unwanted)
    db.delete_pages(before=max(cutoff, now - VIEW_DAYS * DAY))
    db.note_collected(now)
    return freed


def erase(home: Path, db: Store, chosen: ConversationId) -> list[int]:
    """Erases a conversation with its subagents.

    The log and any store that was set aside go too, since its part of them cannot be told apart.
    """
    freed = own_files.delete(own_files.damaged_databases(home))
    freed += _delete_records(own_files.records(home).get(chosen.root, []))
    if chosen == UNCLAIMED and isinstance(db, Database):
        freed += own_files.delete(db.unclaimed())
    _trim_logs(home, before=None)
    ids = [found.id for found in db.stored_conversations() if chosen.includes(found.id)]
    owned = db.owned()
    freed += db.erase({chosen, *ids})
    # The gateway and `distill` archive in the home, whichever store notes the owner.
    disowned = owned - db.owned()
    with closing(Database(home)) as local:
        unclaimed = local.unclaimed()
    return freed + own_files.delete(p for p in unclaimed if (p.parent.name, p.name) in disowned)


def erase_all(home: Path, db: Store) -> list[int]:
    """Erases every conversation, the log, search indexes and any store that was set aside."""
    freed = own_files.delete(own_files.task_notes(home))
    freed += own_files.delete(own_files.search_indexes(home) + own_files.damaged_databases(home))
    for records in own_files.records(home).values():
        freed += _delete_records(records)
    _trim_logs(home, before=None)
    return freed + db.erase_all()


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


def _delete_records(records: list[Path]) -> list[int]:
    """Deletes the files of one conversation, and their folder if that leaves it empty."""
    freed = own_files.delete(records)
    if records:
        with suppress(OSError):
            records[0].parent.rmdir()
    return freed
