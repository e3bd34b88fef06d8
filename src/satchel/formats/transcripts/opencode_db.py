"""OpenCode's SQLite database, where each message and each part is a row of JSON."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from satchel.formats.transcripts import opencode
from satchel.formats.transcripts.records import ShapeError, parse
from satchel.formats.transcripts.runs import Json, Run, TranscriptError

MAGIC = b"SQLite format 3\0"

_SESSIONS = (
    "SELECT CAST(id AS TEXT), * FROM session WHERE id NOTNULL AND :only IN ('', id)"
    " ORDER BY time_created, id"
)
_STAMP = "SELECT count(*), total(length(data)) FROM message WHERE session_id = ?"
_MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
_SIZE = """
    SELECT (SELECT total(length(CAST(data AS BLOB))) FROM message WHERE session_id = :id)
         + (SELECT total(length(CAST(data AS BLOB))) FROM part WHERE session_id = :id)
"""


def read(path: Path, max_bytes: int, only: str = "") -> Iterator[Run]:
    """One run for each session, or for `only` that one. The size limit applies to a session."""
    with _opened(path) as db:
        for session, fields in _sessions(db, only):
            name = f"{path}#{session}"
            if db.execute(_SIZE, {"id": session}).fetchone()[0] > max_bytes:
                problem = f"the session is larger than the limit of {max_bytes:,} bytes"
                yield opencode.read(name, session, [], [problem])
            else:
                run = opencode.read(name, session, _messages(db, session), [])
                yield replace(run, parent=str(fields.get("parent_id") or ""))


def sessions_in(path: Path) -> list[tuple[str, str, str]]:
    """Each session's id, its working folder, and a text that differs whenever the session does."""
    with _opened(path) as db:
        return [
            (id_, str(fields.get("directory") or ""), str(db.execute(_STAMP, [id_]).fetchone()))
            for id_, fields in _sessions(db, "")
        ]


def _sessions(db: sqlite3.Connection, only: str) -> list[tuple[str, Json]]:
    """The id and the columns of each, which differ between versions."""
    rows = db.execute(_SESSIONS, {"only": only})
    columns = [column[0] for column in rows.description]
    return [(row[0], dict(zip(columns, row, strict=True))) for row in rows]


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(_connect(path.resolve())) as db:
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if not {"session", "message", "part"} <= tables:
                raise TranscriptError("a SQLite database, but not OpenCode's")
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


def _messages(db: sqlite3.Connection, session: str) -> Iterator[Json | ShapeError]:
    """Each message in the form that `opencode export` prints, or why it is broken."""
    parts = defaultdict(list)
    for message_id, data in db.execute(_PARTS, [session]):
        parts[message_id].append(data)
    for message_id, data in db.execute(_MESSAGES, [session]).fetchall():
        try:
            info = _object(data) | {"id": message_id}
            yield {"info": info, "parts": [_object(part) for part in parts.pop(message_id, [])]}
        except ShapeError as error:
            yield error


def _object(data: object) -> Json:
    found = next(parse(data), None) if isinstance(data, str) else None
    if found is None:
        raise ShapeError("not a JSON object")
    return found
