"""The file that holds the search index of past conversations, and how text leaves it.

`satchel.history` fills and searches it. All of it can be built again from its sources, so the list
of what was erased is a folder of its own.
"""

import hashlib
import math
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from satchel.base import sqlite_file
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.paths import make_private

SOURCE_SHIFT = 24  # a passage's id, shifted right by so many bits, is its source's id
STORE = "store:"  # starts the name of a source that is Satchel's own record of a conversation
UNCLAIMED = "unclaimed"  # stands for the conversation of archive files that none points to
SPEECH = ("user", "assistant", "note", "summary", "memory")  # the speakers who are not tools
AS_WORDS = (  # what the full-text index holds of a row of `passages`
    f"id, iif(speaker IN {SPEECH}, spaced(text), ''), iif(speaker IN {SPEECH}, '', spaced(text))"
)

_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")
_EVERYTHING = "/"  # which is no id
_WAIT_SECONDS = 30
_TABLES = """
    PRAGMA synchronous = OFF;
    PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS sources (id INTEGER PRIMARY KEY, name TEXT UNIQUE, folder TEXT,
        project TEXT, repository TEXT, stamp TEXT, conversation TEXT, client TEXT, branch TEXT,
        size INTEGER);
    CREATE TABLE IF NOT EXISTS passages (id INTEGER PRIMARY KEY, source INTEGER, step INTEGER,
        part INTEGER, time REAL, speaker TEXT, about TEXT, file TEXT, line INTEGER, text TEXT);
    CREATE INDEX IF NOT EXISTS in_order ON passages (source, step, part, time, speaker);
    CREATE VIRTUAL TABLE IF NOT EXISTS search USING fts5(speech, other, content = '',
        tokenize = 'porter unicode61 remove_diacritics 2');
"""


def path(home: Path) -> Path:
    return home / "history" / "index.v1.sqlite"


def open_file(home: Path) -> sqlite3.Connection:
    """A connection to the index. One that is no database is begun anew."""
    try:
        return connect(path(home))
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
        delete(home)
        return connect(path(home))


def connect(file: Path | None) -> sqlite3.Connection:
    """A connection to the index, or with None to an empty one in memory."""
    db = sqlite_file.connect(file, timeout=_WAIT_SECONDS)
    db.create_function("spaced", 1, spaced, deterministic=True)
    db.executescript(_TABLES)
    return db


def spaced(text: str) -> str:
    """The text with each character of Chinese, Japanese or Korean as a word of its own."""
    return text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)


def drop_passages(db: sqlite3.Connection, where: str, *values: object) -> int:
    """Deletes those that meet the condition, and gives their number."""
    db.execute(
        "INSERT INTO search (search, rowid, speech, other)"
        f" SELECT 'delete', {AS_WORDS} FROM passages WHERE {where} ORDER BY id",
        values,
    )
    return db.execute(f"DELETE FROM passages WHERE {where}", values).rowcount


def drop_sources(db: sqlite3.Connection, where: str, *values: object) -> int:
    """Deletes those that meet the condition, and gives the number of their passages."""
    dropped = drop_passages(db, f"source IN (SELECT id FROM sources WHERE {where})", *values)
    db.execute(f"DELETE FROM sources WHERE {where}", values)
    return dropped


def erased_until(home: Path, conversation: ConversationId) -> float:
    """The time up to which all that the conversation said has been erased; 0 if none has."""
    if any(_erased(home, id_).exists() for id_ in conversation.lineage):
        return math.inf
    everything = _erased(home, _EVERYTHING)
    return everything.stat().st_mtime if everything.exists() else 0


def conversations(home: Path) -> list[str]:
    """The ids of those that the index holds."""
    query = "SELECT conversation FROM sources WHERE id IN (SELECT source FROM passages)"
    with _existing(home) as db:
        return [id_ for (id_,) in db.execute(query)]


def erase(home: Path, chosen: ConversationId) -> None:
    """Takes a conversation and its subagents out of the index, and keeps them out."""
    if chosen != UNCLAIMED:
        _mark_erased(home, chosen)
    with _existing(home) as db:
        where = "conversation IN (?1, ?2) OR instr(conversation, ?1 || '/') = 1"
        if drop_sources(db, where, chosen, UNCLAIMED):
            _purge_words(db)


def erase_all(home: Path) -> None:
    """Deletes the index. Nothing that has been said so far will enter the next one."""
    try:
        _mark_erased(home, _EVERYTHING)
    finally:
        delete(home)


def expire(home: Path, before: float, views_before: float) -> None:
    """Drops what is older than `before`, or than `views_before` if it came from a stored view."""
    from_views = (
        f"name LIKE '{STORE}%' AND EXISTS (SELECT 1 FROM passages WHERE source = sources.id"
        " AND time < ? AND speaker IN ('user', 'assistant', 'call'))"
    )
    with _existing(home) as db:
        old = "id IN (SELECT id FROM passages WHERE time < ?)"  # which reads only `in_order`
        if drop_sources(db, from_views, views_before) + drop_passages(db, old, before):
            _purge_words(db)


def delete(home: Path) -> None:
    for file in path(home).parent.glob(f"{path(home).name}*"):
        file.unlink(missing_ok=True)


def failure(home: Path, error: sqlite3.Error) -> SatchelError:
    """What to tell the user. A damaged index is deleted, so that the next try succeeds."""
    if not is_damage(error):
        return SatchelError(f"the index {path(home)} cannot be used: {error}")
    delete(home)
    return SatchelError("the index of past conversations was damaged, and is deleted; try again")


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the file is no sound database, as against busy, full or forbidden."""
    return error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


@contextmanager
def _existing(home: Path) -> Iterator[sqlite3.Connection]:
    """One transaction on the index, or on an empty one if there is none."""
    try:
        with closing(open_file(home) if path(home).exists() else connect(None)) as db, db:
            yield db
    except sqlite3.Error as error:
        raise failure(home, error) from None


def _purge_words(db: sqlite3.Connection) -> None:
    """Until the full-text index is rewritten, it still holds the words of deleted passages."""
    db.execute("INSERT INTO search (search) VALUES ('optimize')")


def _erased(home: Path, name: str) -> Path:
    return path(home).parent / "erased" / hashlib.sha256(os.fsencode(name)).hexdigest()[:24]


def _mark_erased(home: Path, name: str) -> None:
    """The mark is an empty file, whose time is that of the erasure."""
    make_private(_erased(home, name).parent)
    _erased(home, name).touch(mode=0o600)
