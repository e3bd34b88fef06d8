"""Locks, change stamps, and Satchel's own small files under its home."""

import hashlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from satchel.base.errors import SatchelError
from satchel.base.paths import replace_file

FORMAT = 1
DAY = 86_400
_CLOCK_TICK_NS = 20_000_000

if sys.platform == "win32":
    import filelock

    @contextmanager
    def locked(folder: Path, wait: bool = True) -> Iterator[None]:
        """Windows cannot lock a folder, so a file among the temporary ones stands in for it."""
        path = Path(tempfile.gettempdir(), f"satchel-{digest(str(folder))}.lock")
        with filelock.FileLock(path, blocking=wait):
            yield

else:
    import fcntl

    @contextmanager
    def locked(folder: Path, wait: bool = True) -> Iterator[None]:
        """Locks the folder itself: that leaves no file, and reaches into any sandbox.

        Without `wait`, a lock that is held raises OSError.
        """
        handle = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            yield
        finally:
            os.close(handle)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def stamp(path: Path | str) -> object:
    """A value that differs whenever the file does; None when there is no file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each look would double its cost)
    except (OSError, ValueError):
        return None
    if abs(time.time_ns() - status.st_ctime_ns) < _CLOCK_TICK_NS:
        return object()  # A second write within the same tick would get the same times.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_state(path: Path) -> dict[str, Any]:
    """What `write_state` left there; empty when there is no file."""
    try:
        state = json.loads(path.read_bytes())
        format_ = state.pop("format")
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise SatchelError(f"{path} is damaged; move it away to start afresh") from None
    if format_ != FORMAT:
        raise SatchelError(f"{path} has format {format_}; upgrade Satchel to read it")
    return dict(state)


def write_state(path: Path, state: dict[str, Any]) -> None:
    """Replaces the file in one step, for its owner alone."""
    replace_file(path, json.dumps({"format": FORMAT, **state}).encode(), concurrent=True)
