"""Writes one source into the index. Passages that are there already stay as they are."""

import sqlite3
import time
from pathlib import Path

from satchel.base import history_file
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.history_file import SOURCE_SHIFT
from satchel.history import records
from satchel.history.passages import Passage, passages_of
from satchel.history.records import Record
from satchel.history.sources import Source, put_source
from satchel.store import FOLDER_NAME, Database

_COLUMNS = ", ".join(Passage._fields)


def write(
    db: sqlite3.Connection, source: Source, store: Database, home: Path, since: float
) -> None:
    """A source that cannot be read is noted as empty, until it changes."""
    try:
        record = records.read(source, store, home, since)
    except SatchelError:
        record = Record(ConversationId(""))
    noted = max(record.times.values(), default=0) or store.last_request(record.id) or time.time()
    passages = list(passages_of(record, str(home / FOLDER_NAME), noted))
    with db:
        db.execute("BEGIN IMMEDIATE")  # before the look at erasures, which then wait for this
        erased = history_file.erased_until(home, record.id)
        kept = [passage for passage in passages if passage.time > erased]
        id_ = put_source(db, source)
        db.execute(
            "UPDATE sources SET conversation = ?, client = ?, branch = ?, size = ? WHERE id = ?",
            (record.id, record.client, record.branch, len(kept), id_),
        )
        _replace_passages(db, id_, kept)


def _replace_passages(db: sqlite3.Connection, source: int, passages: list[Passage]) -> None:
    rows = db.execute(f"SELECT id, {_COLUMNS} FROM passages WHERE source = ?", [source])
    old = {Passage(*fields): id_ for id_, *fields in rows}
    first = max(old.values(), default=source << SOURCE_SHIFT) + 1
    new = [passage for passage in passages if old.pop(passage, None) is None]
    if old:
        gone = "id IN (SELECT value FROM json_each(?))"
        history_file.drop_passages(db, gone, str(list(old.values())))
    db.executemany(
        f"INSERT INTO passages (id, source, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        ((id_, source, *passage) for id_, passage in enumerate(new, first)),
    )
    db.execute(
        f"INSERT INTO search (rowid, speech, other) SELECT {history_file.AS_WORDS} FROM passages"
        " WHERE id BETWEEN ? AND ?",
        (first, first + len(new) - 1),
    )
