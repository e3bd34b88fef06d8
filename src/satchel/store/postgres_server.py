"""The way to a PostgreSQL server: a pool of connections, and round trips with a deadline."""

import os
import re
import selectors
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakSet

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from satchel.base.database_url import DatabaseUrl, shown
from satchel.base.errors import SatchelError
from satchel.store.dialect import Statement
from satchel.store.interface import StoreError
from satchel.store.postgres_tables import SCHEMA, TENANT, migrate

Connection = psycopg.Connection[Any]
Pool = ConnectionPool[Connection]
REST_SECONDS = 5.0  # after a round trip has run out of time, others fail at once for so long
_MOST_CONNECTIONS = 8
_CONNECT_SECONDS = 10
_WATCH_SECONDS = 0.1
# All of it ends with the transaction, so tenants can share a connection, even through a pooler.
_BEGIN = (
    f"SELECT set_config('search_path', '{SCHEMA}', true), set_config('{TENANT}', :tenant, true),"
    " set_config('statement_timeout', :limit, true), set_config('jit', 'off', true),"
    " set_config('plan_cache_mode', 'force_generic_plan', true),"
    " set_config('synchronous_commit',"
    " CASE WHEN :durable THEN current_setting('synchronous_commit') ELSE 'off' END, true)"
)


class Result(NamedTuple):
    rows: list[Any]
    changed: int  # the number of rows


class Server:
    """Connects on first use, and again after a failure or a fork."""

    def __init__(self, url: DatabaseUrl) -> None:
        self._url = url
        self.name = shown(url)
        try:
            own = conninfo_to_dict(url.get_secret_value())
        except (psycopg.Error, ValueError):
            own = None  # libpq's words quote the URL, so they must not even be an error's context
        if own is None:
            raise SatchelError(
                f"libpq cannot read the URL of {self.name}; check its parameters, and "
                "percent-encode the password"
            )
        usual = {"connect_timeout": _CONNECT_SECONDS, "application_name": "satchel"}
        self._options: dict[str, Any] = {key: usual[key] for key in usual.keys() - own.keys()}
        self._options |= {"autocommit": True, "client_encoding": "UTF8"}
        self._resting_until = 0.0
        self.users: WeakSet[object] = WeakSet()
        self._start_anew()

    @property
    def is_open(self) -> bool:
        return self._opening is not None

    def release(self, user: object) -> None:
        """Closes the connections if nobody else uses them."""
        self.users.discard(user)
        if not self.users and self._process == os.getpid():
            self._discard(self._opening)

    def run(
        self, tenant: str, statements: Sequence[Statement], seconds: float, *, durable: bool
    ) -> list[Result]:
        """One transaction, in one round trip. If not `durable`, it does not wait for the disk."""
        if self._process != os.getpid():
            self._start_anew()
        deadline = time.monotonic() + seconds
        if time.monotonic() < self._resting_until:
            raise self._failure("it did not answer in time")
        settings = {"tenant": tenant, "limit": f"{max(1, seconds * 1000):.0f}", "durable": durable}
        try:
            with self._connection(deadline) as db, self._watched(db, deadline):
                with db.pipeline():
                    cursors = [
                        db.execute(_for_psycopg(sql), values, prepare=True)
                        for sql, values in (Statement(_BEGIN, settings), *statements)
                    ]
                return [
                    Result(c.fetchall() if c.rownumber is not None else [], c.rowcount)
                    for c in cursors[1:]
                ]
        except (psycopg.Error, OSError, UnicodeError) as error:
            reason = str(error).strip().partition("\n")[0]  # further lines may quote a row
            if isinstance(error, TimeoutError | PoolTimeout) or time.monotonic() >= deadline:
                self._resting_until = time.monotonic() + REST_SECONDS
                reason = "it did not answer in time"
        raise self._failure(reason)

    def _start_anew(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._opening: Future[Pool] | None = None
        self._deadlines: dict[Connection, float] = {}
        self._is_watching = False

    def _failure(self, reason: str) -> StoreError:
        return StoreError(f"the store {self.name} cannot be used: {reason}")

    @contextmanager
    def _connection(self, deadline: float) -> Iterator[Connection]:
        """If one connection is lost, so are the others as a rule, and the pool is replaced."""
        while (seconds := deadline - time.monotonic()) > 0:
            opening = self._opened()
            pool = opening.result(seconds)
            try:
                db = pool.getconn(max(0.001, deadline - time.monotonic()))
            except PoolClosed:
                continue
            is_lost = _was_hung_up_on(db)
            try:
                if not is_lost:
                    yield db
                    return
            finally:
                if is_lost or db.closed:
                    self._discard(opening)
                pool.putconn(db)
        raise TimeoutError

    def _opened(self) -> Future[Pool]:
        """In a thread, since neither a name's look-up nor a migration keeps to a deadline."""
        with self._lock:
            has_failed = self._opening and self._opening.done() and self._opening.exception()
            if not self._opening or has_failed:
                self._opening = Future()
                threading.Thread(target=self._open, args=[self._opening], daemon=True).start()
            return self._opening

    def _open(self, opening: Future[Pool]) -> None:
        try:
            with psycopg.connect(self._url.get_secret_value(), **self._options) as db:
                migrate(db)
            pool = ConnectionPool(
                self._url.get_secret_value(),
                kwargs=self._options,
                min_size=1,
                max_size=_MOST_CONNECTIONS,
                configure=_read_committed,
                open=True,
            )
            opening.set_result(pool)
        except Exception as error:
            opening.set_exception(error)

    def _discard(self, opening: Future[Pool] | None) -> None:
        with self._lock:
            if not opening or self._opening is not opening:
                return
            self._opening = None
        opening.add_done_callback(_close_pool)

    @contextmanager
    def _watched(self, db: Connection, deadline: float) -> Iterator[None]:
        with self._lock:
            self._deadlines[db] = deadline
            if not self._is_watching:
                self._is_watching = True
                threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                del self._deadlines[db]

    def _watch(self) -> None:
        """Hangs up on a round trip that is late. A silent server enforces no timeout of its own."""
        while True:
            time.sleep(_WATCH_SECONDS)
            with self._lock:
                if not self._deadlines:
                    self._is_watching = False
                    return
                for db, deadline in self._deadlines.items():
                    if time.monotonic() > deadline:
                        _hang_up(db)


def _read_committed(db: Connection) -> None:
    """Replicas agree by reading what another has just written, whatever the server's default."""
    db.execute("SET default_transaction_isolation = 'read committed'")


def _close_pool(opening: Future[Pool]) -> None:
    if not opening.exception():
        threading.Thread(target=opening.result().close, daemon=True).start()


def _was_hung_up_on(db: Connection) -> bool:
    """A server says nothing on an idle connection, unless it is closing it."""
    with selectors.DefaultSelector() as selector:
        selector.register(db.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))


def _hang_up(db: Connection) -> None:
    with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(db.fileno())) as link:
        link.shutdown(socket.SHUT_RDWR)


@lru_cache(maxsize=200)
def _for_psycopg(sql: str) -> str:
    return re.sub(r":(\w+)", r"%(\1)s", sql)
