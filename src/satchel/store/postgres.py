"""The PostgreSQL store: `Store` for one tenant, with the originals, in few round trips."""

import math
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from copy import copy
from typing import Any, Self
from weakref import WeakValueDictionary

from satchel.base.database_url import DatabaseUrl
from satchel.base.models import DAY, HOUR
from satchel.store.interface import Changes, StoredFile, StoreError
from satchel.store.postgres_server import Result, Server
from satchel.store.queries import POSTGRES, Queries, Statement, add, as_list
from satchel.store.sql_store import CLAIM, Store

_PATIENT_SECONDS = 600  # the limit on a round trip of a report or of `gc`
_SLOWEST_LINK = 200_000  # bytes a second. A large round trip has that time on top of the limit
_USUAL_TEXT = 10_000  # bytes of a result
_COPIES = "copies:"  # one more prefix of keys in `facts`
_SQL = Queries(POSTGRES)
_LAST_REQUEST = (
    f"SELECT greatest(0, (SELECT {_SQL.time} FROM checkpoints WHERE conversation = :id"
    " ORDER BY rowid DESC LIMIT 1), (SELECT max(CAST(value AS float8)) FROM facts"
    f" WHERE conversation = :id AND starts_with(key, '{CLAIM}')))"
)
_PUT_FILES = (
    "INSERT INTO files (project, name, used, content) SELECT :project, name, :now, content"
    " FROM unnest(CAST(:names AS text[]), CAST(:contents AS bytea[])) AS new (name, content)"
    " ON CONFLICT (tenant, project, name) DO UPDATE SET used = excluded.used"
)
# Naming `used` spares a file that a replica keeps again while this runs.
_DELETE_OWNERLESS_FILES = (
    "DELETE FROM files WHERE (project, name, used) IN (SELECT project, name, used FROM files AS f"
    " WHERE NOT EXISTS (SELECT FROM originals AS o WHERE (o.project, o.name) = (f.project, f.name))"
    ") RETURNING length(content)"
)
# Of an engine's writes, only what a view rests on must outlive a crash of the server.
_DURABLE = ("INSERT INTO layers", "INSERT INTO files")
_servers: WeakValueDictionary[DatabaseUrl, Server] = WeakValueDictionary()


class SharedDatabase(Store):
    """All tenants of one URL share a pool of connections."""

    is_shared = True
    _sql = _SQL

    def __init__(
        self,
        url: DatabaseUrl,
        tenant: str,
        seconds: float,
        collect: Callable[["SharedDatabase", float], object] | None = None,
    ) -> None:
        """`seconds` bounds an engine's waiting. `collect` frees what is old; None keeps all."""
        self._server = _servers.setdefault(url, Server(url))
        self.tenant = tenant
        self._seconds = seconds
        self._collect = collect
        self._last_tidied = -math.inf
        # Only the copy that `briefly` gives has these.
        self._seconds_left: float | None = None
        self._failure = ""  # once a round trip has failed, no other is tried

    def __str__(self) -> str:
        return f"{self._server.name}, tenant {self.tenant}"

    @property
    def is_open(self) -> bool:
        return self._server.is_open

    def close(self) -> None:
        self._server.close()

    def briefly(self) -> Self:
        brief = copy(self)
        brief._seconds_left = self._seconds
        return brief

    def last_request(self, conversation: str) -> float:
        return float(self._rows(_LAST_REQUEST, id=conversation)[0][0])

    def _statements(self, changes: Changes) -> Iterator[Statement]:
        yield from super()._statements(changes)
        if changes.checkpoint:
            claim = CLAIM + changes.checkpoint.keys[-1]
            yield Statement("DELETE FROM facts WHERE key = :key", {"key": claim})
        if changes.files:
            names = sorted(changes.files)  # so that two replicas lock the rows in one order
            files = {"names": names, "contents": [changes.files[name] for name in names]}
            yield Statement(_PUT_FILES, files | {"project": changes.project, "now": time.time()})
        if host := changes.copied_to:
            key = f"{_COPIES}{host}:{changes.conversation}"
            yield add("facts", key=key, conversation=changes.conversation, value=host)

    def hosts_with_copies(self, ids: Collection[str]) -> set[str]:
        """The machines that have copies of these conversations' originals."""
        query = f"SELECT value FROM facts WHERE starts_with(key, '{_COPIES}') AND conversation "
        return {host for (host,) in self._rows(query + _SQL.among, **as_list(ids))}

    def tidy(self, now: float) -> None:
        """Looks once an hour, in a thread, whether any replica has collected in the last day."""
        if self._collect and now - self._last_tidied > HOUR:
            self._last_tidied = now
            threading.Thread(target=self._collect_if_due, args=[now], daemon=True).start()

    # The originals.

    def read_files(self, project: str, names: Collection[str]) -> dict[str, bytes]:
        query = f"SELECT name, content FROM files WHERE project = :project AND name {_SQL.among}"
        values = as_list(names) | {"project": project}
        return dict(self._read(Statement(f"{query} ORDER BY used DESC", values, len(names)))[0])

    def stored_among(self, project: str, names: Collection[str]) -> set[str]:
        query = f"SELECT name FROM files WHERE project = :project AND name {_SQL.among}"
        return {name for (name,) in self._rows(query, **as_list(names), project=project)}

    def files(self) -> list[StoredFile]:
        rows = self._rows("SELECT project, name, used, length(content) FROM files ORDER BY used")
        return [StoredFile(*row) for row in rows]

    # Deleting, for `retention`.

    def erase(self, ids: Collection[str]) -> list[int]:
        return super().erase(ids) + self._delete_ownerless_files()

    def erase_all(self) -> list[int]:
        return super().erase_all() + self._delete_ownerless_files()

    def free(self, originals: Collection[str]) -> list[int]:
        self.disown(originals)
        sizes = self._delete_ownerless_files()
        if sizes:
            self.note_freed()
        return sizes

    def _delete_ownerless_files(self) -> list[int]:
        return [size for (size,) in self._rows(_DELETE_OWNERLESS_FILES)]

    def _collect_if_due(self, now: float) -> None:
        with suppress(StoreError, OSError):  # a fault is left for a request to report
            brief = self.briefly()
            if self._collect and now - brief.last_collected() > DAY:
                brief.note_collected(now)  # first, so that other replicas leave it to this one
                self._collect(self, now)

    def _read(self, *statements: Statement) -> list[list[Any]]:
        return [result.rows for result in self._run(*statements)]

    def _write(self, *statements: Statement) -> list[int]:
        return [result.changed for result in self._run(*statements)]

    def _run(self, *statements: Statement) -> list[Result]:
        """The results of one transaction, in one round trip."""
        if self._seconds_left is None:
            return self._server.run(self.tenant, statements, _PATIENT_SECONDS, durable=True)
        if self._failure:
            raise StoreError(self._failure)
        durable = any(each.sql.startswith(_DURABLE) for each in statements)
        on_the_way = sum(map(_bytes_moved, statements)) // _SLOWEST_LINK
        began = time.monotonic()
        try:
            seconds = self._seconds_left + on_the_way
            return self._server.run(self.tenant, statements, seconds, durable=durable)
        except StoreError as error:
            self._failure = str(error)
            raise
        finally:
            self._seconds_left -= max(0, time.monotonic() - began - on_the_way)


def _bytes_moved(statement: Statement) -> int:
    """About how many it sends and fetches."""
    values = (value if isinstance(value, list) else [value] for value in statement.values.values())
    sent = sum(len(text) for each in values for text in each if isinstance(text, str | bytes))
    return sent + statement.texts_read * _USUAL_TEXT
