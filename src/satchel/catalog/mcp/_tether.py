"""Becomes a server, and leaves a watcher that ends its process group when it or its owner goes.

Usage: _tether.py OWNER_PID COMMAND [ARGUMENT…]

The SDK starts each server in a session of its own. A client may kill Satchel outright, and a
server that is stuck would then run on for ever, so the cleaning up cannot be left to Satchel.
"""

import os
import signal
import sys
import time

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 1.0


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass  # it has become another user's, as under sudo
    return True


def _watch(owner: int, server: int) -> None:
    os.closerange(0, 3)  # or the pipes would stay open after the server's end
    while _is_alive(owner) and _is_alive(server):
        time.sleep(_POLL_SECONDS)
    if _is_alive(server):
        time.sleep(_GRACE_SECONDS)  # its input has closed, so it may be leaving by itself
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(server, signal.SIGTERM)
    time.sleep(_GRACE_SECONDS)
    os.killpg(server, signal.SIGKILL)


def _main(owner: str, *command: str) -> None:
    server = os.getpid()
    middle = os.fork()
    if not middle:
        if not os.fork():  # twice, so that the server has no child that it did not start
            _watch(int(owner), server)
        os._exit(0)
    os.waitpid(middle, 0)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited
    try:
        os.execvp(command[0], command)
    except OSError as error:
        sys.exit(f"satchel: cannot start {command[0]}: {error.strerror}")


if __name__ == "__main__":
    _main(*sys.argv[1:])
