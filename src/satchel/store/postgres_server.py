"""The way to a PostgreSQL server: a pool of connections, and round trips with a deadline."""

import os
import re
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from satchel.base.database_url import DatabaseUrl, shown
from satchel.base.errors import SatchelError
from satchel.store.interface import StoreError
from satchel.store.postgres_tables import READ_COMMITTED, SCHEMA, TENANT, migrate
from satchel.store.queries import Statement

Connection = psycopg.Connection[Any]
REST_SECONDS = 5.0  # after a round trip has run out of time, others fail at once for so long
_MOST_CONNECTIONS = 8
_CONNECT_SECONDS = 10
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
        self._start_anew()

    @property
    def is_open(self) -> bool:
        return bool(self._idle)

    def close(self) -> None:
        """Closes the idle connections. Those that a fork has inherited are left to its parent."""
        with suppress(IndexError):
            while self._process == os.getpid():
                self._idle.pop().close()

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
            with self._connection(deadline) as db:
                with db.pipeline():
                    db.execute(READ_COMMITTED, prepare=False)
                    cursors = [
                        db.execute(_for_psycopg(sql), values, prepare=True)
                        for sql, values, _ in (Statement(_BEGIN, settings), *statements)
                    ]
                return [
                    Result(c.fetchall() if c.rownumber is not None else [], c.rowcount)
                    for c in cursors[1:]
                ]
        except (psycopg.Error, OSError, UnicodeError) as error:
            reason = str(error).strip().partition("\n")[0]  # further lines may quote a row
            if isinstance(error, TimeoutError) or time.monotonic() >= deadline:
                self._resting_until = time.monotonic() + REST_SECONDS
                reason = "it did not answer in time"
        raise self._failure(reason)

    def _start_anew(self) -> None:
        self._process = os.getpid()
        self._turns = threading.Semaphore(_MOST_CONNECTIONS)
        self._idle: deque[Connection] = deque(maxlen=_MOST_CONNECTIONS)

    def _failure(self, reason: str) -> StoreError:
        return StoreError(f"the store {self.name} cannot be used: {reason}")

    @contextmanager
    def _connection(self, deadline: float) -> Iterator[Connection]:
        """A connection that is cut at the deadline, since a silent server enforces no timeout."""
        with ExitStack() as afterwards:
            if not self._turns.acquire(timeout=max(0, deadline - time.monotonic())):
                raise TimeoutError
            afterwards.callback(self._turns.release)
            db = self._take(deadline)
            afterwards.callback(self._give_back, db)
            timer = threading.Timer(deadline - time.monotonic(), _hang_up, [db])
            timer.daemon = True
            timer.start()
            afterwards.callback(timer.cancel)
            yield db

    def _take(self, deadline: float) -> Connection:
        while True:
            with suppress(IndexError):
                while _was_hung_up_on(db := self._idle.pop()):
                    db.close()
                return db
            connected: Future[None] = Future()
            threading.Thread(target=self._connect, args=[connected], daemon=True).start()
            connected.result(deadline - time.monotonic())

    def _give_back(self, db: Connection) -> None:
        if db.info.transaction_status is TransactionStatus.IDLE:
            self._idle.append(db)
        else:
            db.close()
            self.close()  # as a rule, the others are lost too

    def _connect(self, connected: Future[None]) -> None:
        """Adds an idle connection. Neither a name's look-up nor a migration keeps to a deadline."""
        try:
            db = psycopg.connect(self._url.get_secret_value(), **self._options)
            # A pooler gives out an id of its own. Behind one, a prepared statement may be on
            # another connection to the server than the next transaction is.
            if db.execute("SELECT pg_backend_pid()").fetchone() != (db.info.backend_pid,):
                db.prepare_threshold = None
            migrate(db)
            self._idle.append(db)
            connected.set_result(None)
        except Exception as error:
            connected.set_exception(error)


def _was_hung_up_on(db: Connection) -> bool:
    """A server says nothing on an idle connection, unless it is closing it."""
    with selectors.DefaultSelector() as selector:
        selector.register(db.fileno(), selectors.EVENT_READ)
        return bool(selector.select(0))


def _hang_up(db: Connection) -> None:
    with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(db.fileno())) as link:
        link.shutdown(socket.SHUT_RDWR)


def _for_psycopg(sql: str) -> str:
    return re.sub(r":(\w+)", r"%(\1)s", sql)
