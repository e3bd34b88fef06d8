"""The PostgreSQL store: `SqlStore` for one tenant, with the originals, in few round trips."""

import json
import math
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakValueDictionary

from satchel.base.database_url import DatabaseUrl
from satchel.base.lru_cache import LruCache
from satchel.base.models import DAY, HOUR
from satchel.store.dialect import POSTGRES, Statement
from satchel.store.interface import Claim, StoredFile, StoreError
from satchel.store.postgres_server import Result, Server
from satchel.store.queries import Queries
from satchel.store.sql_store import MODEL_LIMITS, NOTES, USER_MESSAGES, SqlStore, as_list

_PATIENT_SECONDS = 600  # the limit on a round trip of a report or of `gc`
_CLAIM, _WARM, _RENEWED = "claim:", "warm:", "renewed:"  # more prefixes of keys in `facts`
_COPIES = "copies:"
_SQL = Queries(POSTGRES)
_ADD_FACT = (
    "INSERT INTO facts (key, conversation, value) VALUES (:key, :conversation, :value)"
    " ON CONFLICT DO NOTHING"
)
_SMALL_FACTS = (
    "SELECT key, value FROM facts WHERE conversation = ANY(ARRAY['', :conversation])"
    f" AND NOT starts_with(key, '{USER_MESSAGES}') AND NOT starts_with(key, '{NOTES}')"
)
# With its layers, less the text of those that are held. A checkpoint that was written during an
# erasure may have lost its layers, and does not count. LIMIT keeps each look-up on its index.
_FIRST_CHECKPOINT = (
    "SELECT key, state, layer.value, (SELECT edits FROM layers WHERE id = layer.value"
    f" AND NOT id {POSTGRES.among.format(':held')}) FROM ("
    f"SELECT key, state FROM {POSTGRES.listed.format(':list')} WITH ORDINALITY AS wanted,"
    " LATERAL (SELECT key, state FROM checkpoints WHERE key = wanted.value LIMIT 1) AS stored"
    f" WHERE NOT EXISTS (SELECT FROM {_SQL.its_layers}"
    " WHERE (SELECT id FROM layers WHERE id = layer.value LIMIT 1) IS NULL)"
    f" ORDER BY ordinality LIMIT 1) AS first LEFT JOIN {_SQL.its_layers} ON true"
)
_LAST_REQUEST = (
    f"SELECT greatest(0, (SELECT {_SQL.time} FROM checkpoints WHERE conversation = :id"
    " ORDER BY rowid DESC LIMIT 1), (SELECT max(CAST(value AS float8)) FROM facts"
    f" WHERE conversation = :id AND starts_with(key, '{_CLAIM}')))"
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
_servers: WeakValueDictionary[DatabaseUrl, Server] = WeakValueDictionary()


@dataclass
class _Batch:
    """One call of the engine: what `look_ahead` has read, and what is yet to be written."""

    seconds_left: float
    failure: str = ""  # once a round trip has failed, no other is tried
    writes: list[Statement] = field(default_factory=list)
    conversation: str | None = None  # whose facts have been read; None if nobody's
    facts: dict[str, str] = field(default_factory=dict)
    keys: Sequence[str] = ()
    checkpoints: dict[str, str] = field(default_factory=dict)  # the first of those keys
    layers: dict[str, str] = field(default_factory=dict)


class _Thread(threading.local):
    batch: _Batch | None = None


class SharedDatabase(SqlStore):
    """A `SharedStore` and its `Reports`. All tenants of one URL share a pool of connections."""

    _sql = _SQL

    def __init__(
        self,
        url: DatabaseUrl,
        tenant: str,
        seconds: float,
        collect: Callable[["SharedDatabase", float], object] | None = None,
    ) -> None:
        """`seconds` bounds a batch's waiting. `collect` frees what is old; None keeps all."""
        super().__init__()
        self._server = _servers.setdefault(url, Server(url))
        self._server.users.add(self)
        self.tenant, self._seconds, self._collect = tenant, seconds, collect
        self._thread, self._last_tidied = _Thread(), -math.inf
        self._latest_facts: Mapping[str, str] | None = None  # as any thread last looked ahead
        self._stored_layers: LruCache[bool] = LruCache(20_000)  # these need not be sent again

    def __str__(self) -> str:
        return f"{self._server.name}, tenant {self.tenant}"

    @property
    def is_open(self) -> bool:
        return self._server.is_open

    def close(self) -> None:
        self._server.release(self)

    @contextmanager
    def batch(self) -> Iterator[None]:
        outer = self._thread.batch
        self._thread.batch = outer or _Batch(self._seconds)
        try:
            yield
            self.flush()
        finally:
            self._thread.batch = outer

    def flush(self) -> None:
        if self._thread.batch and self._thread.batch.writes:
            self._run()

    def look_ahead(
        self, conversation: str, keys: Sequence[str], held: Collection[str], claim: Claim | None
    ) -> None:
        batch = self._thread.batch
        assert batch
        reads = [
            Statement(_SMALL_FACTS, {"conversation": conversation}),
            Statement(_FIRST_CHECKPOINT, as_list(keys) | {"held": json.dumps(list(held))}),
        ]
        if claim:
            row = {"key": _CLAIM + claim.key, "value": repr(claim.time)}
            reads.insert(0, Statement(_ADD_FACT, row | {"conversation": conversation}))
        *_, facts, first = self._run(*reads)
        batch.conversation, batch.facts, batch.keys = conversation, dict(facts.rows), keys
        batch.checkpoints, self._latest_facts = self._checkpoint_in(first.rows), batch.facts

    def has_won(self, conversation: str, claim: Claim) -> bool:
        return self._fact(_CLAIM + claim.key, conversation) == repr(claim.time)

    def last_request(self, conversation: str) -> float:
        return float(self._rows(_LAST_REQUEST, id=conversation)[0][0])

    def kept_warm(self, conversation: str) -> tuple[float, float]:
        at, cost = json.loads(self._fact(_WARM + conversation, conversation) or "[0, 0]")
        return at, cost

    def save_kept_warm(self, conversation: str, at: float, cost: float) -> None:
        self._set_fact(_WARM + conversation, json.dumps([at, cost]), conversation)

    def renewal(self, conversation: str) -> str:
        return self._fact(_RENEWED + conversation, conversation) or ""

    def save_renewal(self, conversation: str, stamp: str) -> None:
        self._set_fact(_RENEWED + conversation, stamp, conversation)

    def note_copies(self, conversation: str, host: str) -> None:
        """Notes that this machine has copies of the conversation's originals."""
        row = {"key": f"{_COPIES}{host}:{conversation}", "value": host}
        self._write(Statement(_ADD_FACT, row | {"conversation": conversation}))

    def hosts_with_copies(self, ids: Collection[str]) -> set[str]:
        query = f"SELECT value FROM facts WHERE starts_with(key, '{_COPIES}') AND conversation "
        return {host for (host,) in self._rows(query + _SQL.among, **as_list(ids))}

    def forget(self) -> None:
        self._stored_layers = LruCache(20_000)

    def checkpoints(self, keys: Sequence[str]) -> dict[str, str]:
        """Only the first that is stored, which is all that the engine looks at."""
        batch = self._thread.batch
        if batch and batch.keys == keys:
            return batch.checkpoints
        rows = self._rows(_FIRST_CHECKPOINT, **as_list(keys), held="[]") if keys else []
        return self._checkpoint_in(rows)

    def layers(self, ids: Sequence[str]) -> dict[str, str]:
        read = self._thread.batch.layers if self._thread.batch else {}
        found = {id_: read[id_] for id_ in ids if id_ in read}
        return found | super().layers([id_ for id_ in ids if id_ not in found])

    def save(
        self,
        keys: Sequence[str],
        conversation: str,
        checkpoint: str,
        layers: Mapping[str, str],
        overwrite: bool,
    ) -> bool:
        if self._thread.batch:
            self._thread.batch.keys = ()  # what was read is out of date
        new = {id_: edits for id_, edits in layers.items() if not self._stored_layers.get(id_)}
        self._write(Statement("DELETE FROM facts WHERE key = :key", {"key": _CLAIM + keys[-1]}))
        return super().save(keys, conversation, checkpoint, new, overwrite)

    def tidy(self, now: float) -> None:
        """Looks once an hour, in a thread, whether any replica has collected in the last day."""
        if self._collect and now - self._last_tidied > HOUR:
            self._last_tidied = now
            threading.Thread(target=self._collect_if_due, args=[now], daemon=True).start()

    # The originals.

    def keep_files(self, project: str, files: Mapping[str, bytes]) -> None:
        names = sorted(files)  # so that two replicas lock the rows in one order
        values = {"names": names, "contents": [files[name] for name in names]}
        self._write(Statement(_PUT_FILES, values | {"project": project, "now": time.time()}))

    def read_files(self, project: str, names: Collection[str]) -> dict[str, bytes]:
        query = f"SELECT name, content FROM files WHERE project = :project AND name {_SQL.among}"
        return dict(self._rows(f"{query} ORDER BY used DESC", **as_list(names), project=project))

    def stored_among(self, project: str, names: Collection[str]) -> set[str]:
        query = f"SELECT name FROM files WHERE project = :project AND name {_SQL.among}"
        return {name for (name,) in self._rows(query, **as_list(names), project=project)}

    def files(self) -> list[StoredFile]:
        rows = self._rows("SELECT project, name, used, length(content) FROM files ORDER BY used")
        return [StoredFile(*row) for row in rows]

    # Deleting, for `retention`.

    def erase(self, ids: Collection[str]) -> list[int]:
        self._delete_conversations(ids)
        return self._delete_ownerless_files()

    def erase_all(self) -> list[int]:
        self._delete_all()
        return self._delete_ownerless_files()

    def expire(self, before: float, originals: Collection[str]) -> list[int]:
        self._delete_expired(before, originals)
        return self.free(())  # with any that an interrupted erasure has left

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
            with self.batch():
                if is_due := now - self.last_collected() > DAY:
                    self.note_collected(now)  # first, so that other replicas leave it to this one
            if is_due and self._collect:
                self._collect(self, now)

    def _checkpoint_in(self, rows: list[Any]) -> dict[str, str]:
        for _, _, id_, edits in rows:
            if id_:
                self._stored_layers.put(id_, True)
            if edits and self._thread.batch:
                self._thread.batch.layers[id_] = edits
        return {key: state for key, state, _, _ in rows}

    def _facts(self, keys: Sequence[str], conversation: str | None) -> Mapping[str, str]:
        batch = self._thread.batch
        if batch and batch.conversation is not None and conversation in ("", batch.conversation):
            return batch.facts
        if batch and self._latest_facts is not None and keys[0].startswith(MODEL_LIMITS):
            return self._latest_facts  # a reply is recorded with what its request knew, or later
        return super()._facts(keys, conversation)

    def _rows(self, query: str, **values: object) -> list[Any]:
        return self._run(Statement(query, values))[0].rows

    def _write(self, *statements: Statement) -> None:
        if self._thread.batch:
            self._thread.batch.writes += statements
        else:
            self._run(*statements)

    def _write_now(self, *statements: Statement) -> list[int]:
        return [result.changed for result in self._run(*statements)]

    def _run(self, *statements: Statement) -> list[Result]:
        """One round trip, which takes along the writes that were held back."""
        batch, began = self._thread.batch or _Batch(_PATIENT_SECONDS), time.monotonic()
        earlier, batch.writes = batch.writes, []
        if batch.failure:
            raise StoreError(batch.failure)
        sent = [*earlier, *statements]
        # Only what a view rests on must outlive a crash of the server, and any deletion.
        holds_edits = any(each.sql in (_SQL.add_layer, _PUT_FILES) for each in sent)
        durable = holds_edits or not self._thread.batch
        try:
            results = self._server.run(self.tenant, sent, batch.seconds_left, durable=durable)
        except StoreError as error:
            batch.failure = str(error)
            raise
        batch.seconds_left -= time.monotonic() - began
        for each in sent:
            if each.sql == _SQL.add_layer:
                self._stored_layers.put(str(each.values["id"]), True)
        return results[len(earlier) :]
