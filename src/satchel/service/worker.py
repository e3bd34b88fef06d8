"""Serves on the keeper's socket. Run as `python -m satchel.service.worker FOLDER SOCKET LOCK`."""

import os
import signal
import socket
import sys
import threading
from pathlib import Path

from satchel.service.app import Service
from satchel.service.control import start_keeper
from satchel.service.instance import RECORD, Instance
from satchel.service.server import LoopbackServer

_TICK_SECONDS = 0.5


def main(folder: str, listening: str, lock: str) -> None:
    instance = Instance.read(Path(folder))
    keeper = os.getppid()
    if instance is None:
        return
    retired = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: retired.set())
    service = Service(instance, notify=lambda _: None)  # notices go to the log
    listener = socket.socket(fileno=int(listening))
    server = LoopbackServer(service, listener, drain_seconds=None)
    with server.in_background():
        print("ready", flush=True)
        while not retired.wait(_TICK_SECONDS) and (instance.folder / RECORD).exists():
            if os.getppid() != keeper:  # it was killed; the port stays held for a new one
                start_keeper(instance, listener)
                break
        os.close(int(lock))


if __name__ == "__main__":
    main(*sys.argv[1:])
