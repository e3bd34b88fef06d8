"""Lists the places that hold past conversations: clients' transcripts, and Satchel's own store.

A transcript is opened here only if it is new, so that a search of an unchanged history loads none
of the readers.
"""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.base.history_file import STORE, UNCLAIMED
from satchel.base.repository import shared_root
from satchel.formats.transcript_places import own_transcripts

_CLAUDES_WORKTREES = f"{os.sep}.claude{os.sep}worktrees{os.sep}"
_HAS_TRANSCRIPT = " with a transcript"
_SESSION = ".db#"  # in a name, between OpenCode's database and a session's id


class Source(NamedTuple):
    """Its fields are columns of the index."""

    name: str  # a transcript's path; `DATABASE#SESSION`; or `store:PROJECT:CONVERSATION`
    folder: str  # where the client worked; empty if that is not known
    project: str
    repository: str  # the project of the main checkout
    stamp: str  # differs whenever its content does

    @property
    def file(self) -> str:
        return self.name.rpartition("#")[0] if _SESSION in self.name else self.name

    @property
    def session(self) -> str:
        """Its conversation's id in the store or in OpenCode's database; else empty."""
        if self.name.startswith(STORE):
            return self.name.split(":", 2)[2]
        return self.name.rpartition("#")[2] if _SESSION in self.name else ""

    @property
    def has_transcript(self) -> bool:
        return self.stamp.endswith(_HAS_TRANSCRIPT)


COLUMNS = ", ".join(Source._fields)


def repository_of(root: Path) -> str:
    """One id for a repository and all its worktrees."""
    return paths.project_id(shared_root(root))


def in_transcripts(known: Mapping[str, Source]) -> Iterator[Source]:
    """One that cannot be opened is left out."""
    placed = cache(_project_and_repository)
    for file in own_transcripts():
        with suppress(OSError, SatchelError):
            status = os.stat(file)  # noqa: PTH116 (a Path for each would double the cost)
            stamp = f"{status.st_size} {status.st_mtime_ns}"
            if file in known and known[file].folder:
                yield known[file]._replace(stamp=stamp)
                continue
            from satchel.formats.transcripts import sessions_in

            for session, folder, own_stamp in sessions_in(Path(file)):
                name = f"{file}#{session}" if session else file
                was = known.get(name)
                place = (was.project, was.repository) if was and was.folder else placed(folder)
                yield Source(name, folder, *place, own_stamp or stamp)


def in_store(home: Path, known: Mapping[str, Source], transcribed: set[str]) -> Iterator[Source]:
    """`transcribed` has the ids of the conversations that a transcript holds."""
    for folder in home.glob("archive/*/"):
        name = f"{STORE}{folder.name}:{UNCLAIMED}"
        yield Source(name, "", folder.name, folder.name, str(folder.stat().st_mtime_ns))
    if not (home / "satchel.db").exists():
        return
    from satchel.store import Database

    with closing(Database(home)) as db:
        for found in db.stored_conversations():
            name = f"{STORE}{found.project}:{found.id}"
            stamp = f"{found.requests} {found.last_used}"
            stamp += _HAS_TRANSCRIPT if found.id.root in transcribed else ""
            if name in known:
                yield known[name]._replace(stamp=stamp)
            elif found.project:
                main = (receipt.trace.repository for receipt in db.receipts(found.id))
                repository = next(main, "") or found.project
                folder_ = db.project_root(found.id.root) or ""
                yield Source(name, folder_, found.project, repository, stamp)


def _project_and_repository(folder: str) -> tuple[str, str]:
    """A folder that has gone is a repository of its own, since nothing can say whose it was."""
    if not os.path.isabs(folder):  # noqa: PTH117
        return paths.NO_PROJECT, paths.NO_PROJECT
    root = paths.project_root(Path(folder)) if os.path.isdir(folder) else Path(folder)  # noqa: PTH112
    main = root if root.exists() else Path(folder.partition(_CLAUDES_WORKTREES)[0])
    return paths.project_id(root), repository_of(main)


def put_source(db: sqlite3.Connection, source: Source) -> int:
    """Notes the source in the index, and gives its id there."""
    (id_,) = db.execute(
        f"INSERT INTO sources ({COLUMNS}) VALUES (?, ?, ?, ?, ?) ON CONFLICT (name) DO UPDATE SET"
        f" ({COLUMNS}) = (?1, ?2, ?3, ?4, ?5) RETURNING id",
        source,
    ).fetchone()
    return int(id_)
