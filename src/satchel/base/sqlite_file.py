"""Opens each of the SQLite files that Satchel writes."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from satchel.base.paths import make_private


def connect(path: Path | None, **options: Any) -> sqlite3.Connection:
    """A connection to a file that only the user can read, or with no path to one in memory."""
    if path:
        make_private(path.parent)
        # Closing any descriptor of the file drops this process's locks on it, so an existing one
        # is left to SQLite.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    db: sqlite3.Connection = sqlite3.connect(path or ":memory:", **options)
    return db
