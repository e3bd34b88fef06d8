"""OpenCode's SQLite database, where each message and each part is a row of JSON."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from satchel.formats.transcripts import opencode
from satchel.formats.transcripts.records import ShapeError, parse
from satchel.formats.transcripts.runs import Json, Run, TranscriptError

MAGIC = b"SQLite format 3\0"

_SESSIONS = "SELECT CAST(id AS TEXT), * FROM session WHERE id NOTNULL ORDER BY time_created, id"
_MESSAGES = "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id"
_PARTS = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
_SIZE = """
    SELECT (SELECT total(length(CAST(data AS BLOB))) FROM message WHERE session_id = :id)
         + (SELECT total(length(CAST(data AS BLOB))) FROM part WHERE session_id = :id)
"""


def read(path: Path, max_bytes: int) -> Iterator[Run]:
    """One run for each session. The size limit applies to a session, not to the database."""
    try:
        with closing(_connect(path.resolve())) as db:
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            if not {"session", "message", "part"} <= tables:
                raise TranscriptError("a SQLite database, but not OpenCode's")
            sessions = db.execute(_SESSIONS)
            columns = [column[0] for column in sessions.description]
            for row in sessions.fetchall():
                session = row[0]
                parent = dict(zip(columns, row, strict=True)).get("parent_id")
                name = f"{path}#{session}"
                if db.execute(_SIZE, {"id": session}).fetchone()[0] > max_bytes:
                    problem = f"the session is larger than the limit of {max_bytes:,} bytes"
                    yield opencode.read(name, session, [], [problem])
                else:
                    run = opencode.read(name, session, _messages(db, session), [])
                    yield replace(run, parent=str(parent or ""))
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
