"""A process that outlives a killed agent, to set aside what the agent's last command made."""

import inspect
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from satchel.agent.sandbox import _obeyed

# Python starts only if the pipe closes without a last line, so most commands pay for a shell alone.
_WAIT = 'read group; read dismissed || exec "$@" "$group"'
# Read now, and run with no packages: Satchel may be installed where a command can write.
_SCRIPT = [os.path.realpath(sys.executable), "-I", "-S", "-c", inspect.getsource(_obeyed)]


@contextmanager
def warden(watchlist: _obeyed.Watchlist, before: _obeyed.Survey) -> Iterator[Callable[[str], None]]:
    """Yields a way to tell it two lines: the command's process group, and then its dismissal.

    Unless dismissed, it acts when the block ends or this process dies.
    """
    with tempfile.TemporaryFile() as orders:  # it has no name, so no command can write to it
        pickle.dump((vars(watchlist), vars(before)), orders)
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

    def tell(lines: str) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):
            process.stdin.write(lines.encode())

    with process:
        yield tell
