"""A real PostgreSQL server in a temporary folder on loopback, and a link to it that can stall."""

import math
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

PASSWORD = "quince-4417-larch"
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


def programs():
    """The folder of the server's programs, on PATH or where Debian puts them; else None."""
    found = shutil.which("initdb") or max(
        map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None
    )
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, *settings):
        self.folder, self._settings = Path(tempfile.mkdtemp(prefix="postgres-")), settings
        (self.folder / "password").write_text(PASSWORD)
        self._as = {"cwd": self.folder, "env": {}}
        if os.getuid() == 0:  # PostgreSQL refuses root
            self._as |= {"user": "nobody", "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        options = "-D data -U satchel -A scram-sha-256 --pwfile password -E UTF8 --no-sync"
        initdb = [programs() / "initdb", *options.split()]
        subprocess.run(initdb, check=True, capture_output=True, **self._as)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = self.url_of("postgres")
        self.start()

    def url_of(self, database, port=None):
        return f"postgresql://satchel:{PASSWORD}@127.0.0.1:{port or self.port}/{database}"

    def start(self):
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *self._settings]
        command = [programs() / "postgres", "-D", "data", "-p", str(self.port)]
        with (self.folder / "log").open("ab") as log:
            options = [f"--{setting}" for setting in settings]
            self.process = subprocess.Popen([*command, *options], stderr=log, **self._as)
        while self.process.poll() is None:
            with suppress(psycopg.OperationalError):
                return self.query("SELECT 1")
            time.sleep(0.02)
        raise RuntimeError((self.folder / "log").read_text())

    def stop(self, how=signal.SIGINT):
        """SIGQUIT is a crash: nothing is flushed."""
        self.process.send_signal(how)
        self.process.wait()

    def query(self, sql, *values):
        with psycopg.connect(self.url, autocommit=True) as db:
            cursor = db.execute(sql, values or None)
            return cursor.fetchall() if cursor.description else []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)


@contextmanager
def pooled(server, database):
    """The URL of a PgBouncer in transaction mode, whose clients all share two connections."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (server.folder / "users").write_text(f'"satchel" "{PASSWORD}"\n')
    (server.folder / "pool.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n"
        "[pgbouncer]\nlisten_addr = 127.0.0.1\n"
        f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
        "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
    )
    url = server.url_of(database, port)
    with subprocess.Popen([PGBOUNCER, "-q", "pool.ini"], **server._as) as process:
        try:
            while process.poll() is None:
                with suppress(psycopg.OperationalError), psycopg.connect(url):
                    break
                time.sleep(0.02)
            yield url
        finally:
            process.terminate()


READY_FOR_QUERY = b"Z\0\0\0\5I"


class Link:
    """Passes bytes to the server. A round trip ends when it says that it is ready for a query."""

    def __init__(self, server):
        self._server, self._listener = server, socket.create_server(("127.0.0.1", 0))
        self.url = server.url_of("postgres", self._listener.getsockname()[1])
        self.round_trips, self._sockets = 0, []
        self.is_down, self.is_silent = False, False
        self.bytes_a_second = math.inf
        threading.Thread(target=self._accept, daemon=True).start()

    def drop(self):
        """As a server that stops: every connection ends, and no new one is taken."""
        self.is_down = True
        while self._sockets:
            with self._sockets.pop() as end, suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self.drop()
        self.is_down, self.is_silent = False, False

    def close(self):
        self.drop()
        with self._listener, suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while client := self._listener.accept()[0]:
                if self.is_down:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", self._server.port))
                self._sockets += [client, server]
                for ends in ((client, server), (server, client)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pass, args=ends, daemon=True).start()

    def _pass(self, source, target):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                time.sleep(len(data) / self.bytes_a_second)
                self.round_trips += data.count(READY_FOR_QUERY)
                if not self.is_silent:
                    target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)
