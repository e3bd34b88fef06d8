"""Where the library keeps edits and originals: in memory within a bound, or in a folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from satchel.settings import Retention
from satchel.store import Database, FileArchive, MemoryArchive, Page, Receipt, retention

_EDITS_SHARE = 0.25  # of the bound; the rest is for originals


@dataclass(frozen=True)
class Storage:
    store: Database
    archive: FileArchive | MemoryArchive

    def take_receipt(self, receipt: Receipt, pages: Mapping[str, Page]) -> None:
        """Keeps it only on disk: no report can read a store in memory."""
        if self.store.path:
            self.store.add_receipt(receipt, pages)


def in_memory(max_bytes: int) -> Storage:
    edit_bytes = int(_EDITS_SHARE * max_bytes)
    archive = MemoryArchive(max_bytes - edit_bytes)
    return Storage(Database(None, retention.bounded(archive, edit_bytes)), archive)


def on_disk(home: Path, project: str, limits: Retention) -> Storage:
    """The command line's own layout, so that its reports and `gc` work on it."""
    return Storage(Database(home, retention.daily(home, limits)), FileArchive(home, project))
