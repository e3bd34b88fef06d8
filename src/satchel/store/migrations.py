"""The store's tables, as the list of steps that builds them.

An older Satchel may still be finishing its streams on the same file. It refuses a `user_version`
above its own `FORMAT`, so the steps that have run are listed in a table of their own. A step that
an older Satchel cannot work with raises `user_version`, and `FORMAT` with it, which locks it out.
"""

import sqlite3
from collections.abc import Callable

from satchel.store import version_0_1

FORMAT = 1  # the highest `user_version` that this Satchel can use

# Add steps at the end. Never change or rename one that has been released.
MIGRATIONS: dict[str, tuple[str | Callable[[sqlite3.Connection], None], ...]] = {
    # Satchel 0.1 made these tables and did not list the step, hence IF NOT EXISTS.
    "format 1": (
        "CREATE TABLE IF NOT EXISTS checkpoints"
        " (key TEXT PRIMARY KEY, conversation TEXT NOT NULL, state TEXT NOT NULL)",
        "CREATE TABLE IF NOT EXISTS layers (id TEXT PRIMARY KEY, edits TEXT NOT NULL)",
        "CREATE TABLE IF NOT EXISTS facts"
        " (key TEXT PRIMARY KEY, conversation TEXT NOT NULL, value TEXT NOT NULL)",
        "CREATE TABLE IF NOT EXISTS originals (conversation TEXT, project TEXT, name TEXT,"
        " PRIMARY KEY (conversation, project, name)) WITHOUT ROWID",
        "CREATE TABLE IF NOT EXISTS receipts (time REAL, project TEXT, conversation TEXT,"
        " model TEXT, observed INTEGER, cut TEXT, tokens INTEGER, unmanaged_tokens INTEGER,"
        " cache_read INTEGER, cache_written INTEGER, output INTEGER, cost REAL,"
        " unmanaged_cost REAL, dollars_per_million REAL, trace TEXT)",
        "CREATE TABLE IF NOT EXISTS pages"
        " (conversation TEXT, id TEXT, time REAL, page TEXT, PRIMARY KEY (conversation, id))",
        "CREATE INDEX IF NOT EXISTS by_conversation ON receipts (conversation, time)",
        "PRAGMA user_version = 1",
    ),
    "index by conversation": (
        "CREATE INDEX checkpoints_by_conversation ON checkpoints (conversation)",
        "CREATE INDEX facts_by_conversation ON facts (conversation)",
    ),
    "results and erasures": (
        "CREATE TABLE results (conversation TEXT, key TEXT, value TEXT NOT NULL,"
        " PRIMARY KEY (conversation, key))",
        "CREATE INDEX results_by_key ON results (key)",
        "CREATE TABLE erasures (mark INTEGER NOT NULL, hash TEXT NOT NULL)",
    ),
    "index for the list of conversations": (
        "CREATE INDEX receipts_to_list ON receipts (conversation, project, time)",
    ),
    "version 0.1": (version_0_1.upgrade,),
    "sums": ("CREATE TABLE sums (key TEXT PRIMARY KEY, stamp TEXT, value BLOB)",),
}


def migrate(db: sqlite3.Connection) -> None:
    """Runs each missing step in a transaction of its own. With none missing, takes no lock."""
    while _missing(db):
        with db:
            db.execute("BEGIN IMMEDIATE")
            db.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY)")
            # Asked again, since another process may have run the step before we got the lock.
            if name := _missing(db):
                for statement in MIGRATIONS[name]:
                    if callable(statement):
                        statement(db)
                    else:
                        db.execute(statement)
                db.execute("INSERT INTO migrations (name) VALUES (?)", (name,))


def _missing(db: sqlite3.Connection) -> str | None:
    """The name of the first step that has not run. None if all have."""
    listed = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrations'").fetchall()
    done = {name for (name,) in db.execute("SELECT name FROM migrations")} if listed else set()
    return next((name for name in MIGRATIONS if name not in done), None)
