"""Holds a service's port, and keeps a worker behind it: after a crash, and across an upgrade.

It loads none of the engine, so it starts at once and has little that could fail. Connections wait
in the socket's queue while a worker starts. Run as `python -m satchel.service.keeper FOLDER`, with
the descriptors of the socket and the lock after that, unless a service manager gives the socket.
With `check` after the folder, it only says by its exit status whether it could start.
"""

import ctypes
import itertools
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from satchel.service import control
from satchel.service.instance import RECORD, Instance

_WORKER = "satchel.service.worker"
_FIRST_SYSTEMD_DESCRIPTOR = 3
_TICK_SECONDS = 0.5
_TICKS_TO_AN_UPGRADE_CHECK = 4
_START_SECONDS = 60
_RUN_GRACE_SECONDS = 10  # a background job may be between two processes


class Keeper:
    def __init__(self, instance: Instance, listener: socket.socket, lock: int) -> None:
        self._instance = instance
        self._listener = listener
        self._lock = lock
        self._worker: subprocess.Popen[bytes] | None = None
        self._retired: list[subprocess.Popen[bytes]] = []
        self._code = _code_stamp()
        self._last_needed = time.monotonic()
        self._stopping = threading.Event()

    def run(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._stopping.set())
        self._replace_worker()
        ticks = itertools.cycle(range(_TICKS_TO_AN_UPGRADE_CHECK))
        while self._is_needed():
            self._retired = [worker for worker in self._retired if worker.poll() is None]
            if self._worker and self._worker.poll() is None:
                time.sleep(_TICK_SECONDS)
                if next(ticks) == 0 and _code_stamp() != self._code:
                    self._replace_worker()
            elif self._has_caller(_TICK_SECONDS) and not self._replace_worker():
                self._refuse_callers()
        self._retire_worker()
        self._listener.close()
        os.close(self._lock)
        for worker in self._retired:
            worker.wait()

    def _is_needed(self) -> bool:
        folder = self._instance.folder
        now = time.monotonic()
        if not self._instance.task or control.has_clients(folder):
            self._last_needed = now
        is_idle = now - self._last_needed > _RUN_GRACE_SECONDS
        return (folder / RECORD).exists() and not (self._stopping.is_set() or is_idle)

    def _replace_worker(self) -> bool:
        """False if the new one does not start. The old one goes only once the new one serves."""
        self._code = _code_stamp()
        handles = (self._listener.fileno(), self._lock)
        try:
            with (self._instance.folder / control.WORKER_LOG).open("wb") as log:
                new = subprocess.Popen(
                    self._instance.command(_WORKER, *map(str, handles)),
                    pass_fds=handles,
                    # glibc would keep a heap for each thread, and give little of it back.
                    env=self._instance.environment | {"MALLOC_ARENA_MAX": "2"},
                    stdout=subprocess.PIPE,
                    stderr=log,
                )
        except OSError:
            return False
        assert new.stdout
        with new.stdout as said:
            is_ready = select.select([said], [], [], _START_SECONDS)[0] and said.readline()
        if not is_ready:
            new.kill()
            new.wait()
            return False
        self._retire_worker()
        self._worker = new
        return True

    def _retire_worker(self) -> None:
        """It takes no more connections, and ends when its streams have."""
        if self._worker:
            self._worker.terminate()
            self._retired.append(self._worker)

    def _has_caller(self, seconds: float) -> bool:
        return bool(select.select([self._listener], [], [], seconds)[0])

    def _refuse_callers(self) -> None:
        """Tells those that wait why nothing serves them."""
        message = f"Satchel cannot start; see its {control.WORKER_LOG}, or run `satchel disable`"
        while self._has_caller(0):
            with suppress(OSError), self._listener.accept()[0] as caller:
                caller.settimeout(1)
                caller.sendall(control.error_reply(503, message).encode())
                caller.shutdown(socket.SHUT_WR)
                while caller.recv(65_536):  # closing on unread bytes would discard the answer
                    pass


def _code_stamp() -> list[tuple[str, int, int]]:
    """Differs whenever a file of Satchel's has been replaced."""
    stamp = []
    for file in sorted(Path(__file__).parents[1].rglob("*.py")):
        with suppress(OSError):
            status = file.stat()
            stamp.append((file.name, status.st_ino, status.st_mtime_ns))
    return stamp


def _activated_socket() -> int:
    """In a process that a manager has started: the descriptor of the listening socket."""
    if os.environ.get("LISTEN_FDS"):
        return _FIRST_SYSTEMD_DESCRIPTOR
    # The job that 0.2 wrote has launchd keep the socket until it is asked for.
    found = ctypes.POINTER(ctypes.c_int)()
    count = ctypes.c_size_t()
    activate = ctypes.CDLL(None).launch_activate_socket
    if error := activate(b"Listener", ctypes.byref(found), ctypes.byref(count)):
        raise OSError(error, os.strerror(error))
    return int(found[0])


def main(folder: str, *handles: str) -> None:
    instance = Instance.read(Path(folder))
    if instance is None:
        sys.exit(1)
    if handles == ("check",):
        return
    if handles:
        listening, lock = map(int, handles)
    else:
        listening = _activated_socket()
        lock = control.mark_listening(instance.folder)
    Keeper(instance, socket.socket(fileno=listening), lock).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
