"""Whether a service holds its port, and starting it where it does not.

Whoever holds the listening socket also holds a shared lock on a private file. So a port that is
taken while nobody holds the lock is another program's, and nothing is ever sent to it.
"""

import json
import os
import random
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.service.instance import RECORD, Instance

if sys.platform != "win32":
    import fcntl

KEEPER = "satchel.service.keeper"
WORKER_LOG = "worker.log"
_LOCK = "listening.lock"
_CLIENTS = "clients"
_PORTS = range(20_000, 32_000)  # below those that the system hands out for outgoing connections
_ACTIVATION_SECONDS = 10
_CLOSING_SECONDS = 1.5  # a worker that is ending lets go of the lock before the socket


class PortTakenError(SatchelError):
    """Another program listens on the service's port."""


def listen(port: int) -> socket.socket:
    return socket.create_server(("127.0.0.1", port), backlog=1_024)


def listen_on_chosen_port(port: int) -> socket.socket:
    """A listener on the user's `--port`. Port 0 takes a free one."""
    try:
        return listen(port)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise SatchelError(f"cannot listen on port {port}: {reason}; try another --port") from None


def listen_on_free_port() -> socket.socket:
    for port in random.sample(_PORTS, 100):
        with suppress(OSError):
            return listen(port)
    raise SatchelError("no port on 127.0.0.1 is free")


def ensure_running(instance: Instance) -> None:
    """When this returns, the port is the service's. Raises PortTakenError otherwise."""
    with one_at_a_time(instance.folder):
        if _start_or_find(instance):
            return
        if instance.has_manager:  # it holds the socket, and a connection has it start the keeper
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", instance.port), _ACTIVATION_SECONDS).close()
        seconds = _ACTIVATION_SECONDS if instance.has_manager else _CLOSING_SECONDS
        if not comes_true(lambda: _start_or_find(instance), seconds):
            cure = "start again with `satchel run`" if instance.task else "run `satchel enable`"
            raise PortTakenError(f"another program has taken port {instance.port}; {cure}")


def is_port_free(port: int) -> bool:
    with suppress(OSError), listen(port):
        return True
    return False


def error_reply(status: int, message: str) -> str:
    """A whole HTTP response, in a form that every client shows."""
    body = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}})
    head = f"HTTP/1.1 {status} \r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"{head}\r\nconnection: close\r\n\r\n{body}"


def start_keeper(instance: Instance, listener: socket.socket) -> None:
    """Gives the socket to a keeper that outlives this process."""
    lock = mark_listening(instance.folder)
    nowhere = subprocess.DEVNULL
    try:
        subprocess.Popen(
            instance.command(KEEPER, str(listener.fileno()), str(lock)),
            pass_fds=(listener.fileno(), lock),
            env=instance.environment,
            cwd="/",
            start_new_session=True,
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
        )
    finally:
        os.close(lock)


def mark_listening(folder: Path) -> int:
    """A descriptor to hold for as long as the socket."""
    lock = os.open(folder / _LOCK, os.O_RDONLY | os.O_CREAT, 0o600)
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


def is_running(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    with one_at_a_time(folder):
        return _is_held(folder)


def stop(instance: Instance, seconds: float = 10) -> None:
    """Waits so long for the port to be given up. Streams under way go on to their end."""
    (instance.folder / RECORD).unlink(missing_ok=True)
    comes_true(lambda: not is_running(instance.folder), seconds)
    for name in (_LOCK, WORKER_LOG):
        (instance.folder / name).unlink(missing_ok=True)


@contextmanager
def one_at_a_time(folder: Path) -> Iterator[None]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def note_client(folder: Path, pid: int) -> None:
    """A run's service lasts for as long as a process that is noted so."""
    (folder / _CLIENTS).mkdir(exist_ok=True)
    (folder / _CLIENTS / str(pid)).touch()


def has_clients(folder: Path) -> bool:
    for note in folder.glob(f"{_CLIENTS}/*"):
        try:
            os.kill(int(note.name), 0)  # signal 0 only asks whether the process is there
            return True
        except (OSError, ValueError):
            note.unlink(missing_ok=True)
    return False


def _is_held(folder: Path) -> bool:
    try:
        with (folder / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _start_or_find(instance: Instance) -> bool:
    try:
        listener = listen(instance.port)
    except OSError:
        return _is_held(instance.folder)
    with listener:
        start_keeper(instance, listener)
    return True


def comes_true(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (is_true := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return is_true
