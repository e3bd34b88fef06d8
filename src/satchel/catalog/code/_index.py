"""The index of one project, in SQLite. It is a cache: it can be deleted at any time."""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.base.sqlite_file import connect
from satchel.catalog.code import _files
from satchel.catalog.code._answers import Piece
from satchel.catalog.words import terms
from satchel.text import syntax

T = TypeVar("T")

FORMAT = 1  # raise it whenever the tables, the terms or the definitions found would differ
_TABLES = """
CREATE TABLE IF NOT EXISTS files (path TEXT PRIMARY KEY, stamp TEXT, skipped TEXT);
CREATE TABLE IF NOT EXISTS sources (path TEXT PRIMARY KEY, text TEXT);
CREATE TABLE IF NOT EXISTS imports (path TEXT, module TEXT);
CREATE TABLE IF NOT EXISTS pieces (
    id INTEGER PRIMARY KEY, path TEXT, name TEXT COLLATE NOCASE, qualified TEXT, kind TEXT,
    first_line INTEGER, last_line INTEGER);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(name, place, body);
CREATE INDEX IF NOT EXISTS imports_by_path ON imports (path);
CREATE INDEX IF NOT EXISTS pieces_by_path ON pieces (path);
CREATE INDEX IF NOT EXISTS pieces_by_name ON pieces (name);
"""
# A file system's clock ticks coarsely, so a second edit can leave the same times as the first.
# A file younger than this is compared by its text until it has aged.
_SETTLING_NS = 3_000_000_000
_WAIT_SECONDS = 120
LOOSE = "lines"  # the kind of a piece that lies outside every definition
_LOOSE_LINES = 40


class Index:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.path = paths.home() / "code" / f"{paths.project_id(root)}.v{FORMAT}.sqlite"
        self._memory: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def ask(self, question: Callable[[sqlite3.Connection], T]) -> T:
        """The question's answer from an index brought up to date, in one transaction."""
        with self._lock:
            for _ in range(0 if self._memory else 2):
                try:
                    with closing(connect(self.path, timeout=_WAIT_SECONDS)) as db:
                        return self._ask(db, question)
                except (OSError, sqlite3.OperationalError):
                    break
                except sqlite3.DatabaseError:  # it is damaged, so it is made once more
                    with suppress(OSError):
                        self.path.unlink()
            self._memory = self._memory or connect(None, check_same_thread=False)
            return self._ask(self._memory, question)

    def _ask(self, db: sqlite3.Connection, question: Callable[[sqlite3.Connection], T]) -> T:
        db.executescript(_TABLES)
        db.execute("BEGIN IMMEDIATE")
        with db:
            self._refresh(db)
            return question(db)

    def _refresh(self, db: sqlite3.Connection) -> None:
        now = time.time_ns()
        present = _files.walk(self._root)
        stamps = dict(db.execute("SELECT path, stamp FROM files"))
        for path in stamps.keys() - present.keys():
            _forget(db, path)
        for path, status in sorted(present.items()):
            stamp = _stamp(status)
            if stamps.get(path) == stamp:
                continue
            skipped = None
            try:
                text = _files.read_source(self._root, path)
            except SatchelError as error:
                text = ""
                skipped = str(error)
            if text != source(db, path):
                _forget(db, path)
                _add(db, path, text)
            age = min(abs(now - status.st_ctime_ns), abs(now - status.st_mtime_ns))
            row = (path, stamp if age > _SETTLING_NS else "", skipped)
            db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", row)


def source(db: sqlite3.Connection, path: str) -> str:
    """The text that the index was made from, so that lines and line numbers always agree."""
    row = db.execute("SELECT text FROM sources WHERE path = ?", (path,)).fetchone()
    return str(row[0]) if row else ""


def name_parts(name: str) -> list[str]:
    """The parts: `Cart` and `total`, of `Cart.total`, `Cart::total` or `Cart#total()`."""
    return [part for part in re.split(r"\.|::|(?<=\w)#", name.strip().removesuffix("()")) if part]


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def _forget(db: sqlite3.Connection, path: str) -> None:
    ids = db.execute("SELECT id FROM pieces WHERE path = ?", (path,)).fetchall()
    db.executemany("DELETE FROM words WHERE rowid = ?", ids)
    for table in ("files", "sources", "imports", "pieces"):
        db.execute(f"DELETE FROM {table} WHERE path = ?", (path,))


def _add(db: sqlite3.Connection, path: str, text: str) -> None:
    found = syntax.structure(path, text)
    db.execute("INSERT INTO sources VALUES (?, ?)", (path, text))
    db.executemany("INSERT INTO imports VALUES (?, ?)", [(path, name) for name in found.imports])
    place = terms(path.rpartition(".")[0])
    for piece in _pieces(path, found.definitions, text.split("\n")):
        *owners, name = name_parts(piece.name) or [""]
        row = (path, name, piece.name, piece.kind, piece.first_line, piece.last_line)
        rowid = db.execute("INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?, ?, ?)", row).lastrowid
        if piece.text:
            columns = (terms(name), place + terms(" ".join(owners)), terms(piece.text))
            values = (rowid, *map(" ".join, columns))
            db.execute("INSERT INTO words (rowid, name, place, body) VALUES (?, ?, ?, ?)", values)


def _pieces(path: str, definitions: list[syntax.Definition], lines: list[str]) -> Iterator[Piece]:
    """Each definition with its own lines, then the lines that are left.

    A class does not own the lines of its methods. A function does own those of its closures.
    """
    owners = [-1] * len(lines)
    for at, definition in enumerate(definitions):
        span = range(definition.first_line - 1, definition.symbol.end_line)
        outer = owners[span.start]
        if outer < 0 or definitions[outer].symbol.kind not in ("function", "method"):
            owners[span.start : span.stop] = [at] * len(span)
    own = [""] * len(definitions)
    loose = []
    for owner, group in groupby(range(len(lines)), owners.__getitem__):
        rows = [row for row in group if lines[row].strip()]
        if owner >= 0:
            own[owner] += "".join(f"{lines[row]}\n" for row in rows)
        else:
            loose += [rows[at : at + _LOOSE_LINES] for at in range(0, len(rows), _LOOSE_LINES)]
    for found, text in zip(definitions, own, strict=True):
        symbol = found.symbol
        yield Piece(path, found.qualified, symbol.kind, found.first_line, symbol.end_line, text)
    for rows in loose:
        yield Piece(path, "", LOOSE, rows[0] + 1, rows[-1] + 1, "\n".join(lines[r] for r in rows))
