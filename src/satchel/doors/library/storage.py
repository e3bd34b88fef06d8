"""Where the library keeps edits and originals: in memory, in a folder, or in PostgreSQL."""

from pathlib import Path
from typing import NamedTuple

from satchel.base.settings import Retention
from satchel.store import (
    Archive,
    Database,
    FileArchive,
    MemoryArchive,
    SharedArchive,
    Store,
    bounded,
    daily,
    open_shared,
)

_EDITS_SHARE = 0.25  # of the bound; the rest is for originals


class Storage(NamedTuple):
    store: Store
    archive: Archive


def in_memory(max_bytes: int) -> Storage:
    edit_bytes = int(_EDITS_SHARE * max_bytes)
    archive = MemoryArchive(max_bytes - edit_bytes)
    return Storage(Database(None, bounded(archive, edit_bytes)), archive)


def on_disk(home: Path, project: str, limits: Retention) -> Storage:
    """The command line's own layout, so that its reports and `gc` work on it."""
    return Storage(Database(home, daily(home, limits)), FileArchive(home, project))


def in_postgres(project: str, options: Retention) -> Storage:
    store = open_shared(options)
    return Storage(store, SharedArchive(store, project))
