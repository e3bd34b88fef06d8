"""Where the library keeps edits and originals: in memory, in a folder, or in PostgreSQL."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from satchel.settings import Retention
from satchel.store import (
    Database,
    FileArchive,
    MemoryArchive,
    Page,
    ReadableArchive,
    Receipt,
    retention,
    shared,
)

_EDITS_SHARE = 0.25  # of the bound; the rest is for originals


@dataclass(frozen=True)
class LocalStorage:
    store: Database
    archive: FileArchive | MemoryArchive

    def take_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        """Keeps it only on disk: no report can read a store in memory."""
        if self.store.path:
            self.store.add_receipt(receipt, pages)

    @contextmanager
    def reading(self) -> Iterator[ReadableArchive]:
        yield self.archive


class SharedStorage:
    def __init__(self, options: Retention, project: str) -> None:
        self.store, self._project = shared.open_shared(options), project
        self.archive = shared.SharedArchive(self.store, project)
        self.take_receipt = self.store.add_receipt

    @contextmanager
    def reading(self) -> Iterator[ReadableArchive]:
        """Bounds the wait for the database, as for a request."""
        with self.store.batch():
            yield shared.ArchiveReader(self.store, self._project)


Storage = LocalStorage | SharedStorage


def in_memory(max_bytes: int) -> LocalStorage:
    edit_bytes = int(_EDITS_SHARE * max_bytes)
    archive = MemoryArchive(max_bytes - edit_bytes)
    return LocalStorage(Database(None, retention.bounded(archive, edit_bytes)), archive)


def on_disk(home: Path, project: str, limits: Retention) -> LocalStorage:
    """The command line's own layout, so that its reports and `gc` work on it."""
    return LocalStorage(Database(home, retention.daily(home, limits)), FileArchive(home, project))
