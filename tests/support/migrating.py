"""Kills a process in the middle of a migration."""

import signal
import subprocess
import sys

from satchel.store import FILE_NAME

# With a cache of one page, what the step has done so far is already on disk at the kill.
KILLED = """
import os, signal, sqlite3, sys
from satchel.store.migrations import migrate
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("PRAGMA cache_size = 1")
db.set_trace_callback(lambda sql: sys.argv[2] in sql and os.kill(os.getpid(), signal.SIGKILL))
migrate(db)
"""


def kill_migration(home, at):
    done = subprocess.run([sys.executable, "-c", KILLED, home / FILE_NAME, at], check=False)
    assert done.returncode == -signal.SIGKILL
