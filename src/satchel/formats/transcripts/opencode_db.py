"""OpenCode's SQLite database, where each message and each part is a row of JSON."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from satchel.formats.transcripts import opencode
from satchel.formats.transcripts.records import ShapeError, parse
from satchel.formats.transcripts.runs import Run, TranscriptError
from satchel.text.jsonio import Json

MAGIC = b"SQLite format 3\0"


class _Layout(NamedTuple):
    """One version's tables, and the columns that give the order of their rows."""

    sessions: str
    messages: str
    message_order: str
    parts: str
    part_order: str


# Version 2 copies version 1's sessions under the same ids, and leaves the old rows behind.
_VERSION_1 = _Layout("session", "message", "time_created, id", "part", "id")
_VERSION_2 = _Layout("session_v2", "session_message", "seq", "session_part", "ordinal")


class _Session(NamedTuple):
    id: str
    columns: Json  # they differ between releases
    layout: _Layout


def read(path: Path, max_bytes: int, only: str = "") -> Iterator[Run]:
    """One run for each session, or for `only` that one. The size limit applies to a session."""
    with _opened(path) as db:
        for session in _sessions(db, only):
            name = f"{path}#{session.id}"
            parent = str(session.columns.get("parent_id") or "")
            tables = (session.layout.messages, session.layout.parts)
            fits = sum(_measure(db, table, session)[1] for table in tables) <= max_bytes
            run = opencode.read(name, session.id, parent, _messages(db, session) if fits else [])
            if not fits:
                run.problems.append(f"the session is larger than the limit of {max_bytes:,} bytes")
            yield run


def sessions_in(path: Path) -> list[tuple[str, str, str]]:
    """Each session's id, its working folder, and a text that differs whenever the session does."""
    with _opened(path) as db:
        return [
            (
                session.id,
                str(session.columns.get("directory") or ""),
                str(_measure(db, session.layout.messages, session)),
            )
            for session in _sessions(db, "")
        ]


def _sessions(db: sqlite3.Connection, only: str) -> list[_Session]:
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    layouts = [
        one for one in (_VERSION_1, _VERSION_2) if tables >= {one.sessions, one.messages, one.parts}
    ]
    if not layouts:
        raise TranscriptError("a SQLite database, but not OpenCode's")
    sessions = {}
    for layout in layouts:
        rows = db.execute(
            f"SELECT CAST(id AS TEXT), * FROM {layout.sessions}"
            " WHERE id NOTNULL AND ? IN ('', id) ORDER BY time_created, id",
            [only],
        )
        names = [column[0] for column in rows.description]
        for row in rows:
            sessions[row[0]] = _Session(row[0], dict(zip(names, row, strict=True)), layout)
    return list(sessions.values())


def _measure(db: sqlite3.Connection, table: str, session: _Session) -> tuple[int, float]:
    """How many rows the session has in that table, and how many bytes of JSON."""
    query = f"SELECT count(*), total(length(CAST(data AS BLOB))) FROM {table} WHERE session_id = ?"
    rows, size = db.execute(query, [session.id]).fetchone()
    return rows, size


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(_connect(path.resolve())) as db:
            yield db
    except sqlite3.Error as error:
        raise TranscriptError(f"cannot read the database: {error}") from None


def _connect(path: Path) -> sqlite3.Connection:
    # Even a read-only connection creates a write-ahead log beside the database. With no log there,
    # OpenCode is not running and the file holds everything, so it can be read as it is.
    live = path.with_name(f"{path.name}-wal").exists()
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={int(not live)}", uri=True)
    db.text_factory = lambda data: data.decode(errors="replace")
    return db


def _messages(db: sqlite3.Connection, session: _Session) -> Iterator[Json | ShapeError]:
    """Each message in the form that OpenCode exports, or why it is broken."""

    def rows(columns: str, table: str, order: str) -> list[Any]:
        query = f"SELECT {columns} FROM {table} WHERE session_id = ? ORDER BY {order}"
        return db.execute(query, [session.id]).fetchall()

    layout = session.layout
    parts = defaultdict(list)
    for message_id, data in rows("message_id, data", layout.parts, layout.part_order):
        parts[message_id].append(data)
    columns = "id, data, type" if layout is _VERSION_2 else "id, data, NULL"
    for message_id, data, kind in rows(columns, layout.messages, layout.message_order):
        try:
            info = _object(data) | {"id": message_id}
            own = [_object(part) for part in parts.pop(message_id, [])]
            if layout is _VERSION_2:  # only a reply that is under way has rows for its parts
                yield info | {"type": kind, "content": own or info.get("content")}
            else:
                yield {"info": info, "parts": own}
        except ShapeError as error:
            yield error


def _object(data: object) -> Json:
    found = next(parse(data), None) if isinstance(data, str) else None
    if found is None:
        raise ShapeError("not a JSON object")
    return found
