"""Opens the store that the settings name, and keeps the originals of a shared one.

psycopg is imported only when a shared store is opened.
"""

import hashlib
import os
import socket
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from satchel.base import paths, settings
from satchel.base.database_url import shown
from satchel.base.errors import SatchelError
from satchel.base.settings import Retention
from satchel.store import own_files, retention
from satchel.store.archive import FOLDER_NAME, FileArchive, MemoryArchive, mask_file
from satchel.store.interface import Archive, StoreError
from satchel.store.recall import Hit, search
from satchel.store.sqlite import Database
from satchel.text.secrets import Secrets

if TYPE_CHECKING:
    from satchel.store.postgres import SharedDatabase

DEFAULT_TENANT = "default"


def open_shared(options: Retention) -> "SharedDatabase":
    """It connects on first use."""
    assert options.database_url
    try:
        from satchel.store.postgres import SharedDatabase
    except ImportError as error:
        raise SatchelError(
            f"a PostgreSQL store needs Satchel's extra `postgres` ({error.msg.splitlines()[0]})"
        ) from None

    def collect(db: SharedDatabase, now: float) -> None:
        retention.collect_in_store(db, options, now)
        Copies(db, options).prune()

    return SharedDatabase(
        options.database_url,
        options.tenant or DEFAULT_TENANT,
        options.database_seconds,
        collect,
    )


def open_store(options: Retention | None = None) -> "Database | SharedDatabase":
    """For the commands that read or tidy it. None means the user's own settings."""
    options = options or settings.load_store()
    return open_shared(options) if options.database_url else Database(paths.home())


class Copies:
    """Plain files of a tenant's originals, for a model that reads them with a shell.

    Their paths are part of the view, so the folder has one name on every machine.
    """

    def __init__(self, db: "SharedDatabase", options: Retention) -> None:
        assert options.database_url
        whose = f"{shown(options.database_url).split('/', 3)[3:]} {db.tenant}"
        name = f"satchel-{hashlib.sha256(whose.encode()).hexdigest()[:12]}"
        self.root = Path(options.copies_in, name)
        self._db = db

    def check(self) -> None:
        """Creates the folder. Anyone can write in /tmp, so one that is there must be our own."""
        try:
            paths.make_private(self.root)
            found = self.root.lstat()
        except OSError as error:
            raise StoreError(f"{self.root} cannot be written: {error.strerror}") from None
        is_open = os.name == "posix" and (found.st_uid != os.getuid() or found.st_mode & 0o077)
        if is_open or not stat.S_ISDIR(found.st_mode):
            raise StoreError(
                f"{self.root} is not a folder of yours alone; remove it, or set `copies_in`"
            )

    def prune(self, *, briefly: bool = False) -> None:
        """Deletes those whose original has been erased, or has expired."""
        if not self.root.exists():
            return
        self.check()
        db = self._db.briefly() if briefly else self._db
        files = own_files.originals(self.root, ())
        for project in {path.parent.name for path in files}:
            own = {path.name: path for path in files if path.parent.name == project}
            for name in own.keys() - db.stored_among(project, own):
                with suppress(OSError):
                    own[name].unlink()


class CopiedArchive(FileArchive):
    """This machine's copies of the originals that PostgreSQL holds."""

    def __init__(self, copies: Copies, project: str) -> None:
        super().__init__(copies.root, project)
        self.host = socket.gethostname()
        self._copies = copies

    def keep(self, files: Mapping[str, bytes]) -> None:
        self._copies.check()
        super().keep(files)

    def lacking(self, names: Iterable[str]) -> list[str]:
        self._copies.check()
        return super().lacking(names)

    def mask(self, file: str, secrets: Secrets) -> None:
        """The gateway archives in the home, whichever store is in use."""
        mask_file(paths.home() / FOLDER_NAME / file, secrets)

    def prune(self) -> None:
        self._copies.prune(briefly=True)


class SharedArchive(Archive):
    """The originals in PostgreSQL with no copies, so that only the recall tool can read them."""

    folder = MemoryArchive.folder

    def __init__(self, db: "SharedDatabase", project: str) -> None:
        self._db = db
        self._project = project
        self._read: dict[str, bytes] = {}  # one search reads each file once

    def reading(self) -> Archive:
        return SharedArchive(self._db.briefly(), self._project)

    def read(self, name: str) -> bytes | None:
        if name not in self._read:
            self.newest_first([name])
        return self._read.get(name)

    def newest_first(self, names: Collection[str]) -> list[str]:
        found = self._db.read_files(self._project, [n for n in names if n.endswith(".txt")])
        self._read |= found
        return list(found)


def search_projects(
    db: "SharedDatabase", projects: Collection[str] | None, query: str, limit: int
) -> list[Hit]:
    """Searches the text files of these projects, or with None of all the tenant's."""
    files = [file for file in db.files() if projects is None or file.project in projects]
    texts = {}
    for project in dict.fromkeys(file.project for file in reversed(files)):
        reader = SharedArchive(db, project)
        for name in reader.newest_first([file.name for file in files if file.project == project]):
            texts[f"{reader.folder}/{name}"] = (reader.read(name) or b"").decode(errors="replace")
    return search(texts, texts.__getitem__, query, limit)
