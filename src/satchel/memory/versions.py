"""Every state of a project's memory files, and when and by whom each line was written."""

import difflib
import json
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.base.paths import project_id
from satchel.base.sqlite_file import connect
from satchel.memory import files
from satchel.memory.disk import FORMAT, locked
from satchel.text.encoding import decode

HAND_EDIT = "hand edit"
FIRST_SEEN = "first seen"
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS versions (
    number INTEGER PRIMARY KEY, file TEXT, time REAL, action TEXT, content BLOB);
CREATE INDEX IF NOT EXISTS by_file ON versions (file, number);
CREATE TABLE IF NOT EXISTS origins (file TEXT PRIMARY KEY, lines TEXT);
PRAGMA user_version = {FORMAT};
"""

# For each line of a file, stripped: when it appeared, and whether Satchel wrote it.
Origins = dict[str, tuple[float, bool]]


@dataclass(frozen=True)
class Version:
    number: int
    file: str
    time: float
    action: str


class Versions:
    """Writers hold the project's lock, so that versions come in the order of the changes."""

    def __init__(self, root: Path, home: Path) -> None:
        self._root = root
        self._path = home / "memory" / project_id(root) / "versions.db"

    def notice(self, name: str, content: bytes) -> Origins:
        """Records the content as a hand edit if it is new, at the time when it was saved."""
        if not content and not self._path.exists():
            return {}
        when = time.time()
        with suppress(OSError):
            when = min(when, (self._root / name).stat().st_mtime)
        with self._open() as db:
            return _record(db, name, content, HAND_EDIT, when, own=False)

    def record(self, name: str, content: bytes, action: str, own: bool) -> None:
        with self._open() as db:
            _record(db, name, content, action, time.time(), own)

    def log(self) -> list[Version]:
        """The versions, newest first, with the hand edits that nothing had noticed yet."""
        names = dict.fromkeys(
            [*files.file_names(self._root), *(found.file for found in self._all())]
        )
        with locked(self._root):
            for name in names:
                with suppress(SatchelError):
                    self.notice(name, files.read_bytes(self._root, name))
        return self._all()

    def diff(self, first: int | None = None, second: int | None = None) -> str:
        """What one version changed, by default the last; or the difference between two."""
        known = self.log()
        version = _find(known, first)
        if second is not None and _find(known, second).file != version.file:
            raise SatchelError(f"versions {first} and {second} are of different files")
        old = version.number - 1 if second is None else version.number
        new = version.number if second is None else second
        lines = difflib.unified_diff(
            decode(self._content(version.file, old), "replace").splitlines(),
            decode(self._content(version.file, new), "replace").splitlines(),
            f"{version.file} at version {old}",
            f"{version.file} at version {new}",
            lineterm="",
        )
        return "".join(f"{line}\n" for line in lines)

    def revert(self, number: int | None = None) -> str:
        """Restores a version, or undoes the last, as a new version. Returns the file's name."""
        version = _find(self.log(), number)
        if number is None and version.action == FIRST_SEEN:
            raise SatchelError(f"{version.file} has no earlier version")
        restored = self._content(version.file, version.number - 1 if number is None else number)

        def restore(content: bytes) -> bytes:
            self.notice(version.file, content)
            return restored

        with locked(self._root):
            files.rewrite(self._root, version.file, restore)
            action = f"undo {version.number}" if number is None else f"revert to {number}"
            self.record(version.file, restored, action, own=False)
        return version.file

    def _all(self) -> list[Version]:
        if not self._path.exists():
            return []
        with self._open() as db:
            query = "SELECT number, file, time, action FROM versions ORDER BY number DESC"
            return [Version(*row) for row in db.execute(query)]

    def _content(self, name: str, number: int) -> bytes:
        """The file as it was when that version had been made."""
        with self._open() as db:
            return _content(db, name, number) or b""

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(connect(self._path)) as db, db:
                (format_,) = db.execute("PRAGMA user_version").fetchone()
                if not format_:
                    db.executescript(_SCHEMA)
                elif format_ != FORMAT:
                    raise SatchelError(f"{self._path} has format {format_}; upgrade Satchel")
                yield db
        except (OSError, ValueError, sqlite3.Error, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise SatchelError(f"cannot use the versions in {self._path}: {cause}") from None


def _find(known: list[Version], number: int | None) -> Version:
    """The version of that number, or with None the latest."""
    if not known:
        raise SatchelError("this project's memory has no versions yet")
    for version in known:
        if number in (None, version.number):
            return version
    raise SatchelError(f"there is no version {number}; see `satchel memory log`")


def _content(db: sqlite3.Connection, name: str, number: float) -> bytes | None:
    query = "SELECT content FROM versions WHERE file = ? AND number <= ? ORDER BY number DESC"
    row = db.execute(f"{query} LIMIT 1", (name, number)).fetchone()
    return zlib.decompress(row[0]) if row else None


def _record(
    db: sqlite3.Connection, name: str, content: bytes, action: str, when: float, own: bool
) -> Origins:
    row = db.execute("SELECT lines FROM origins WHERE file = ?", (name,)).fetchone()
    origins: Origins = json.loads(row[0]) if row else {}
    last = _content(db, name, float("inf"))
    if content == (last or b""):
        return origins
    if last is None and action == HAND_EDIT:
        action = FIRST_SEEN
    lines = (line.decode().strip() for line in decode(content, "replace").encode().splitlines())
    origins = {line: origins.get(line, (when, own)) for line in lines}
    db.execute(
        "INSERT INTO versions VALUES (NULL, ?, ?, ?, ?)",
        (name, when, action, zlib.compress(content)),
    )
    db.execute("REPLACE INTO origins VALUES (?, ?)", (name, json.dumps(origins)))
    return origins
