"""The index of past conversations, brought up to date by what has changed since it was last used.

Where its file cannot be written, as in Codex's sandbox, what is new goes into a second index in
memory, and each question is put to both.
"""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from satchel.base import history_file, notices, paths, settings
from satchel.base.errors import SatchelError
from satchel.base.history_file import STORE
from satchel.history import sources
from satchel.history.sources import Source

Progress = Callable[[Sequence[Source]], Iterable[Source]]
"""Takes the sources that are to be read, and gives them back one by one."""

_DAY = 86_400
_UNREAD = ""  # as a stamp


class Index:
    """`root` is the project whose repository is in reach, or with None every one is."""

    def __init__(self, dbs: list[sqlite3.Connection], root: Path | None, since: float) -> None:
        self.home = paths.home()
        self.root = root
        self.since = since  # all that is older has expired
        self.dbs = dbs  # the last takes what is new
        self.repository = sources.repository_of(root) if root else ""

    def rows(self, query: str, **values: object) -> list[Any]:
        """The query may use `in_reach`, which is those of `sources` that may be read."""
        reach = "SELECT * FROM sources WHERE :repository IN ('', repository)"
        values["repository"] = self.repository
        whole = f"WITH in_reach AS ({reach}) {query}"
        return [row for db in self.dbs for row in db.execute(whole, values)]

    def refresh(self, progress: Progress) -> None:
        known = self._known()
        in_transcripts = list(sources.in_transcripts(known))
        self._read_changed(in_transcripts, known, progress)
        query = f"SELECT conversation FROM sources WHERE name NOT LIKE '{STORE}%'"
        transcribed = {id_ for (id_,) in self.rows(query)}
        in_store = list(sources.in_store(self.home, known, transcribed))
        self._read_changed(in_store, known, progress)
        gone = known.keys() - {source.name for source in (*in_transcripts, *in_store)}
        for name in gone:
            with self.dbs[-1] as db:
                history_file.drop_sources(db, "name = ?", name)

    def _known(self) -> dict[str, Source]:
        return {row[0]: Source(*row) for row in self.rows(f"SELECT {sources.COLUMNS} FROM sources")}

    def _read_changed(
        self, found: list[Source], known: dict[str, Source], progress: Progress
    ) -> None:
        """Of other repositories' sources only the place is noted, so that each is opened once."""
        changed = [source for source in found if source != known.get(source.name)]
        wanted = [source for source in changed if self.repository in ("", source.repository)]
        closed = {folder for folder in {s.folder for s in wanted} if not _allows_history(folder)}
        wanted = [source for source in wanted if source.folder not in closed]
        with self.dbs[-1] as db:
            for source in (source for source in changed if source.name not in known):
                sources.put_source(db, source._replace(stamp=_UNREAD))
        if not wanted:
            return
        from satchel.history import indexing
        from satchel.store import Database

        with closing(Database(self.home)) as store:
            for source in progress(wanted):
                indexing.write(self.dbs[-1], source, store, self.home, self.since)


def why_off(root: Path | None) -> str:
    """Why past conversations may not be read. Empty if they may."""
    options = settings.load(root).settings.store
    if not options.has_history:
        return f"{'keep_views' if options.history else 'history'} is false in the settings"
    if not notices.HISTORY.was_shown(paths.home()):
        return "the user has yet to run `satchel handover --list` once, in a terminal of their own"
    return ""


@contextmanager
def opened(root: Path | None, progress: Progress = iter) -> Iterator[Index]:
    """The index, up to date for the repository of `root`, or with None for all."""
    if why := why_off(root):
        raise SatchelError(f"past conversations are not read, as {why}")
    home = paths.home()
    file = history_file.path(home)
    try:
        with ExitStack() as stack:
            if os.access(file if file.exists() else home, os.W_OK):
                dbs = [history_file.open_file(home)]
            else:
                only_to_read = f"{file.as_uri()}?mode=ro"
                dbs = [sqlite3.connect(only_to_read, uri=True)] if file.exists() else []
                dbs.append(history_file.connect(None))
            for db in dbs:
                stack.enter_context(closing(db))
            index = Index(dbs, root, time.time() - settings.load_store().keep_days * _DAY)
            index.refresh(progress)
            yield index
    except sqlite3.Error as error:
        raise history_file.failure(home, error) from None


def _allows_history(folder: str) -> bool:
    """Whether the project's own settings leave history on. Unreadable settings do not."""
    try:
        return not why_off(paths.project_root(Path(folder)) if folder else None)
    except (SatchelError, OSError):
        return False
