"""A process that outlives a killed agent, to set aside what the agent's last command made."""

import inspect
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from satchel.agent.sandbox import _obeyed

# Python starts only if the pipe closes without a last line, so most commands pay for a shell alone.
_WAIT = 'read group; read dismissed || exec "$@" "$group"'
# Read now, and run with no packages: Satchel may be installed where a command can write.
_SCRIPT = [os.path.realpath(sys.executable), "-I", "-S", "-c", inspect.getsource(_obeyed)]


class Warden:
    """The agent's end of the pipe to the waiting process."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe

    def watch(self, pid: int) -> None:
        """Names the command, which leads a process group."""
        self._tell(f"{pid}\n")

    def dismiss(self) -> None:
        """Says that the agent has done the work itself."""
        self._tell("\n\n")

    def _tell(self, text: str) -> None:
        with suppress(BrokenPipeError):
            self._pipe.write(text.encode())


@contextmanager
def warden(watchlist: _obeyed.Watchlist, before: _obeyed.Survey) -> Iterator[Warden]:
    """Unless dismissed, it acts when the block ends or this process dies."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as orders:
        orders.write(_obeyed.orders(watchlist, before))
        orders.seek(0)
        process = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT, "satchel-warden", *_SCRIPT, str(orders.fileno())],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            pass_fds=[orders.fileno()],
            cwd="/",
            env={},
            start_new_session=True,
        )
    with process:
        assert process.stdin
        yield Warden(process.stdin)
